/* The pieces that several parts of the page are made of. */
import {h} from './dom.js';
import {number} from './format.js';

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./dom.js').Shape} Shape
 */

/** The style sheet's class for each level of trouble. */
export const TONES = ['good', 'warning', 'bad'];

/** @type {Set<string>} The lists that the user has asked to see whole. */
export const expanded = new Set();

/**
 * @param {string} text
 * @param {string} [tone]
 * @returns {Shape}
 */
export function badge(text, tone = '') {
    return h('span', {class: `badge ${tone}`}, text);
}

/**
 * @param {string} text
 * @returns {Shape}
 */
export function note(text) {
    return h('p', {class: 'note'}, text);
}

/**
 * @param {number} value
 * @param {number} most
 * @returns {Shape | false} A bar, which only repeats a figure beside it.
 */
export function bar(value, most) {
    return most > 0 && h('progress', {max: most, value, 'aria-hidden': 'true'});
}

/**
 * @param {string} name
 * @returns {Shape} A button that selects that executor for the charts and the settings.
 */
export function executorLink(name) {
    return h('button', {type: 'button', class: 'link', 'data-executor': name}, name);
}

/**
 * Shows the first items of a list, and a button for the rest.
 * @template Item
 * @param {string} list Its name in `expanded`.
 * @param {Item[]} items
 * @param {number} few
 * @param {(items: Item[]) => Shape | Shape[]} show
 * @returns {Content}
 */
export function firstOf(list, items, few, show) {
    const isWhole = expanded.has(list);
    const button = h('button', {type: 'button', class: 'link more', 'data-expand': list},
        isWhole ? 'Show fewer' : `Show all ${number(items.length)}`);
    return [show(isWhole ? items : items.slice(0, few)), items.length > few && button].flat();
}

/**
 * On a phone each row becomes a block, whose cells take their labels from `data-label`.
 * @template Row
 * @param {[string, string, (row: Row) => Content][]} columns Heading, class and cell.
 * @param {Row[]} rows
 * @param {(row: Row) => import('./dom.js').Attributes} attributesOf With the row's key.
 * @returns {Shape}
 */
export function table(columns, rows, attributesOf) {
    return h('table', {class: 'figures'},
        h('thead', {}, h('tr', {}, columns.map(([heading, kind]) =>
            h('th', {class: kind, scope: 'col'}, heading)))),
        h('tbody', {}, rows.map(row => h('tr', attributesOf(row),
            columns.map(([heading, kind, cell]) =>
                h('td', {class: kind, 'data-label': heading}, cell(row)))))));
}

/**
 * @param {number} value
 * @param {string} [tone] For when it is not 0.
 * @returns {Shape}
 */
export function figure(value, tone) {
    return h('span', {class: value > 0 ? tone : 'faint'}, number(value));
}
