/* Shows recent alarms and deploys, and the state of the notifiers and config centres. */
import {h} from './dom.js';
import {named, sum, waitingIn} from './figures.js';
import {age, moment, number} from './format.js';
import {badge, firstOf, note} from './widgets.js';

const NO_SUPERVISOR = 'There are none under -X.';
const ALARM_TONES = new Map([['raised', 'bad'], ['lasting', 'warning'], ['cleared', 'good']]);

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./dom.js').Shape} Shape
 * @typedef {import('./poll.js').Report} Report
 */

/**
 * A line that opens to show its whole text.
 * @param {number} timeMs
 * @param {Shape} label
 * @param {string} subject
 * @param {string} text
 * @returns {Shape}
 */
function entry(timeMs, label, subject, text) {
    return h('details', {key: `${timeMs} ${subject}`, class: 'entry'},
        h('summary', {}, h('time', {}, moment(timeMs)), label, h('b', {}, subject),
            h('span', {class: 'excerpt'}, text.split('\n', 1)[0])),
        h('pre', {}, text));
}

/**
 * @param {Report} report
 * @returns {Content}
 */
export function alarms(report) {
    if (!report.alarms || report.alarms.recent.length === 0) {
        return note(report.alarms ? 'None since the start.' : NO_SUPERVISOR);
    }
    return firstOf('alarms', report.alarms.recent, 8, shown => shown.map(alarm =>
        entry(alarm.time_ms, badge(alarm.state, ALARM_TONES.get(alarm.state)),
            alarm.executor ? `${alarm.executor}: ${alarm.kind}` : alarm.kind, alarm.text)));
}

/**
 * @param {Report} deploy
 * @returns {boolean} Whether it failed, or followed a crash.
 */
export function isMishap({kind, ok}) {
    return !ok || kind === 'respawn';
}

/**
 * @param {Report} old
 * @returns {Shape}
 */
function draining(old) {
    const executors = [...named(old.executors).values()];
    const work = `${number(sum(executors.map(({active}) => active)))} running, ` +
        `${number(sum(executors.map(waitingIn)))} waiting`;
    return h('p', {key: old.pid, class: 'entry'}, badge('draining', old.failed ? 'bad' : 'warning'),
        ` Generation ${old.generation} (pid ${old.pid}), for ${age(old.draining_ms)}: ${work}`);
}

/**
 * @param {Report} report
 * @returns {Content}
 */
export function deploys(report) {
    if (!report.deploys) {
        return note(NO_SUPERVISOR);
    }
    return [report.draining.map(draining), firstOf('deploys', report.deploys, 4, shown =>
        shown.map(deploy => entry(deploy.time_ms,
            badge(deploy.ok ? deploy.kind : `failed ${deploy.kind}`, isMishap(deploy) ? 'bad' : ''),
            deploy.ok ? `#${deploy.generation}` : '', deploy.text)))].flat();
}

/**
 * @param {[string, Report]} notifier
 * @returns {Shape}
 */
function health([name, notifier]) {
    const {type, last} = notifier;
    const counts = ['sent', 'failed', 'queued', 'dropped']
        .map(counter => `${number(notifier[counter])} ${counter}`);
    const state = last && (last.ok ? badge('ok', 'good') : badge('failing', 'bad'));
    return h('div', {key: name, class: 'entry'},
        h('p', {}, state || badge('not tried'), ' ', h('b', {}, name), ' ',
            h('small', {}, `${type}: ${counts.join(', ')}`)),
        last && h('p', {class: last.ok ? 'faint' : 'bad'},
            `${moment(last.time_ms)} ${last.answer}`));
}

/**
 * @param {Report} report
 * @returns {Content}
 */
export function notifiers(report) {
    const all = [...named(report.notifiers)];
    if (all.length === 0) {
        return note(report.alarms ? 'There is no Notify line, so alarms reach nobody.'
            : NO_SUPERVISOR);
    }
    return all.map(health);
}

/**
 * @param {[string, Report]} centre
 * @returns {Shape}
 */
function standing([name, centre]) {
    const {connected, refusal, error, skipped} = centre;
    const value = centre.version ? `Version ${centre.version}` : 'A value';
    const origin = centre.kept ? ', kept in RuntimeDir' : '';
    return h('div', {key: name, class: 'entry'},
        h('p', {}, connected ? badge('connected', 'good') : badge('not connected', 'bad'), ' ',
            h('b', {}, name), ' ', h('small', {}, `${centre.key} at ${centre.address}`)),
        h('p', {class: 'faint'}, centre.has_value
            ? `${value}, applied ${moment(centre.applied_time_ms)}${origin}` : 'No value',
        skipped.length > 0 && `. Skipped: ${skipped.join(', ')}`),
        error && h('p', {class: connected && !refusal ? 'faint' : 'bad'},
            `${moment(centre.error_time_ms)} ${error}`));
}

/**
 * @param {Report} report
 * @returns {Shape[]}
 */
export function centres(report) {
    return [...named(report.centres)].map(standing);
}
