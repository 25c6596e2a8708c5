/* Adds the figures of draining generations to those of the serving one. Their requests still load
 * the server after a reload.
 */

/** @typedef {import('./poll.js').Report} Report */

/** The parts of a report that exist once for each generation. */
const PARTS = ['executors', 'responses', 'process', 'suspended', 'dropped_log_lines'];

/**
 * @param {[number, number][]} buckets Pairs of a bound and a count.
 * @returns {[number, number][]} With each bound once, and in order.
 */
function merged(buckets) {
    const counts = new Map();
    buckets.forEach(([boundUs, count]) => counts.set(boundUs, count + (counts.get(boundUs) || 0)));
    return [...counts].sort(([a], [b]) => a - b);
}

/**
 * @param {any} a A field of one generation.
 * @param {any} b The same field of another.
 * @param {string} key Its name.
 * @returns {any} Neither is changed.
 */
function add(a, b, key) {
    if (a === undefined || b === undefined) {
        return a === undefined ? b : a;
    }
    if (Array.isArray(a)) {
        return key === 'buckets' ? merged([...a, ...b]) : a;
    }
    if (typeof a === 'object') {
        const fields = new Map(Object.entries(a));
        Object.entries(b).forEach(([name, value]) =>
            fields.set(name, add(fields.get(name), value, name)));
        return Object.fromEntries(fields);
    }
    if (typeof a !== 'number') {
        return a || b;
    }
    return key === 'max_us' ? Math.max(a, b) : a + b;
}

/**
 * @param {Report} report
 * @param {Report[]} [generations]
 * @returns {Report} With the sums in place of its own figures, which are then under `own`.
 */
export function withDraining(report, generations = report.draining || []) {
    return {...report, own: report, ...Object.fromEntries(PARTS.map(key =>
        [key, generations.reduce((total, old) => add(total, old[key], key), report[key])]))};
}

/**
 * An earlier report, summed over the generations of the present one, so that a counter's difference
 * is what it has grown by. A generation whose counters either report lacks has not grown.
 * @param {Report} before
 * @param {Report} now
 * @returns {Report}
 */
export function withSameDraining(before, now) {
    return withDraining(before, (now.draining || []).map((/** @type {Report} */ old) =>
        (before.draining || []).find((/** @type {Report} */ was) =>
            was.generation === old.generation && was.serving_ms && old.serving_ms) || old));
}
