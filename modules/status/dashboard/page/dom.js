/* A small virtual DOM: it changes the page only where it differs from the description. So a
 * selection, the focus and an open <details> survive an update. Text only ever becomes a text node.
 */

/**
 * @typedef {Record<string, string | number | boolean | undefined>} Attributes
 * @typedef {{tag: string, attributes: Attributes, children: View[]}} Shape
 * @typedef {Shape | string} View
 * @typedef {View | false | null | undefined} Part
 * @typedef {Part | Part[]} Content
 */

/** @type {WeakMap<Node, Attributes>} What each element was last given. */
const given = new WeakMap();
/** @type {WeakMap<Element, number[][]>} Recent times and heights. */
const heightsOf = new WeakMap();

/**
 * @param {Content[]} content
 * @returns {View[]}
 */
function flatten(content) {
    return /** @type {View[]} */ (content.flat().filter(Boolean));
}

/**
 * Describes an element. The attribute `key` identifies it among its siblings, even if it moves.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 * @returns {Shape}
 */
export function h(tag, attributes, ...content) {
    return {tag, attributes, children: flatten(content)};
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces only the part that differs, which leaves a selection in the rest alone.
 * @param {Text} node
 * @param {string} text
 */
function updateText(node, text) {
    const old = node.data;
    if (old === text) {
        return;
    }
    const most = Math.min(old.length, text.length);
    let head = 0;
    let tail = 0;
    while (head < most && old[head] === text[head]) {
        head++;
    }
    while (head + tail < most && old[old.length - 1 - tail] === text[text.length - 1 - tail]) {
        tail++;
    }
    node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/**
 * Compares with the attributes last set, not with the element, whose `open` the user may change.
 * @param {Element} element
 * @param {Attributes} attributes
 */
function updateAttributes(element, attributes) {
    const old = given.get(element) || {};
    for (const name of Object.keys({...old, ...attributes})) {
        const value = attributes[name];
        if (name === 'key' || value === old[name]) {
            continue;
        }
        if (value === undefined || value === false) {
            element.removeAttribute(name);
        } else {
            element.setAttribute(name, value === true ? '' : String(value));
        }
    }
    given.set(element, attributes);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @returns {string}
 */
function identity(tag, attributes = {}) {
    return `${tag.toLowerCase()} ${attributes.key}`;
}

/**
 * Finds or makes a node for each view, and removes the children that are left over.
 * @param {Element} parent
 * @param {View[]} views
 * @returns {ChildNode[]}
 */
function match(parent, views) {
    /** @type {Map<string, ChildNode[]>} */
    const spare = new Map();
    for (const node of parent.childNodes) {
        const name = identity(node.nodeName, given.get(node));
        spare.set(name, [...spare.get(name) || [], node]);
    }
    const nodes = views.map(view => {
        const isText = typeof view === 'string';
        const name = isText ? identity('#text') : identity(view.tag, view.attributes);
        return (spare.get(name) || []).shift() ||
            (isText ? document.createTextNode('') : document.createElement(view.tag));
    });
    [...spare.values()].flat().forEach(node => node.remove());
    return nodes;
}

/**
 * Moving a node loses its focus and selection, so a node that has either stays put.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
    if (nodes.every((node, index) => node === parent.childNodes[index])) {
        return;
    }
    const selection = getSelection();
    const inUse = selection && !selection.isCollapsed ? selection.anchorNode
        : document.activeElement;
    let next = parent.firstChild;
    for (const node of nodes) {
        if (node === next || node.contains(inUse)) {
            next = node.nextSibling;
        } else {
            parent.insertBefore(node, next);
        }
    }
}

/**
 * Keeps an element as tall as it has lately been, so that what is below it does not jump about
 * with every report.
 * @param {HTMLElement} element
 * @param {number} holdMs 0 lets go.
 */
export function holdHeight(element, holdMs) {
    const nowMs = performance.now();
    const heights = (heightsOf.get(element) || []).filter(([atMs]) => nowMs - atMs < holdMs);
    const last = element.lastElementChild || element;
    const height = last.getBoundingClientRect().bottom - element.getBoundingClientRect().top;
    heightsOf.set(element, holdMs ? [...heights, [nowMs, height]] : []);
    element.style.minHeight = holdMs ? `${Math.max(height, ...heights.map(([, px]) => px))}px` : '';
}

/**
 * Makes the element's children match the content.
 * @param {Element} parent
 * @param {...Content} content
 */
export function render(parent, ...content) {
    const views = flatten(content);
    const nodes = match(parent, views);
    views.forEach((view, index) => {
        if (typeof view === 'string') {
            updateText(/** @type {Text} */ (nodes[index]), view);
        } else {
            const element = /** @type {Element} */ (nodes[index]);
            updateAttributes(element, view.attributes);
            render(element, view.children);
        }
    });
    arrange(parent, nodes);
}
