-- For wrk. Takes the depth of the pipeline, and how many routes to ask in turn.
function init(arguments)
    local depth, routes = tonumber(arguments[1]), tonumber(arguments[2])
    local batches, turn = {}, 0
    for number = 1, routes do
        local path = wrk.path:gsub("%d+", number - 1, 1)
        batches[number] = wrk.format(nil, path):rep(depth)
    end
    request = function()
        turn = turn % routes + 1
        return batches[turn]
    end
end
