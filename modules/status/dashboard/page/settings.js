/* One executor's settings, each with its source, and its sizing advice. */
import {h} from './dom.js';
import {named} from './figures.js';
import {badge} from './widgets.js';

const OF_AN_ALARM = /^(.+)Alarm(|Hold|Silence)$/;

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./dom.js').Shape} Shape
 * @typedef {import('./poll.js').Report} Report
 * @typedef {import('./scene.js').Pool} Pool
 */

/**
 * @param {Report | undefined} setting
 * @returns {Content} Its value, and its source unless that is the default.
 */
function valueOf(setting) {
    if (!setting || setting.source === 'default') {
        return setting && setting.text;
    }
    return [h('b', {}, setting.text), ' ',
        badge(setting.source, setting.source === 'file' ? '' : 'live')];
}

/**
 * @param {Map<string, Report>} all
 * @returns {Shape | false} A row for each alarm, with its three settings.
 */
function alarmTable(all) {
    const names = [...all.keys()].filter(name => name.endsWith('Alarm'));
    return names.length > 0 && h('table', {},
        h('thead', {}, h('tr', {}, ['Alarm', 'Threshold', 'Hold', 'Silence'].map(heading =>
            h('th', {scope: 'col'}, heading)))),
        h('tbody', {}, names.map(name => h('tr', {key: name},
            h('th', {scope: 'row'}, name.replace(OF_AN_ALARM, '$1')),
            ['', 'Hold', 'Silence'].map(suffix =>
                h('td', {title: name + suffix}, valueOf(all.get(name + suffix))))))));
}

/**
 * @param {Pool} pool
 * @returns {Content}
 */
export function settings(pool) {
    const all = named(pool.now.settings);
    const plain = [...all].filter(([name]) => !OF_AN_ALARM.test(name));
    return [
        h('div', {class: 'heading'}, h('h2', {}, `Settings of ${pool.name}`),
            h('p', {}, all.size > 0 ? 'A value without a source beside it is the default'
                : 'None: a deploy has removed it, and it is finishing its requests')),
        h('div', {class: 'settings'},
            h('dl', {}, plain.map(([name, setting]) =>
                h('div', {key: name}, h('dt', {}, name), h('dd', {}, valueOf(setting))))),
            alarmTable(all)),
    ];
}

/**
 * @param {Pool} pool
 * @returns {Shape[]} The advice. A command at the end of a sentence is set apart, for copying.
 */
export function advice(pool) {
    return (pool.own.advice || []).map((/** @type {string} */ sentence) => {
        const [, text, command] = sentence.match(/^(.*?)(?:: (eagerctl .*))?$/s) || [];
        return h('p', {class: 'advice'}, h('b', {}, 'Advice: '), `${text}${command ? ':' : '.'}`,
            command && h('code', {}, command));
    });
}
