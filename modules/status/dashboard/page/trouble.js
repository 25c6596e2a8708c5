/* Decides what needs attention. It uses the figures as well as the alarms, since an alarm waits
 * for its hold time and can be turned off.
 */
import {named, sum, waitingIn} from './figures.js';
import {age, number, outOf, plural} from './format.js';

export const CALM = 0;
export const WARNING = 1;
export const BAD = 2;
export const NEARLY_FULL = 0.9;

const FAILING_SHARE = 0.05;
const RECENT_CRASH_MS = 5 * 60 * 1000;

/**
 * @typedef {import('./poll.js').Report} Report
 * @typedef {import('./figures.js').Executor} Executor
 * @typedef {import('./figures.js').Route} Route
 * @typedef {{level: number, word: string, text: string}} Finding
 * @typedef {{level: number, word: string, findings: Finding[], alarms: Report[]}} Verdict
 */

/**
 * @param {[unknown, number, string, string][]} rules Whether it applies, and the finding.
 * @param {Report[]} alarms
 * @returns {Verdict} Its level and word are those of the first finding at the worst level.
 */
function verdict(rules, alarms) {
    const findings = rules.filter(([applies]) => applies)
        .map(([, level, word, text]) => ({level, word, text}));
    const worst = findings.find(finding => finding.level === BAD) ||
        (alarms.length > 0 && {level: BAD, word: 'alarm'}) ||
        findings[0] || {level: CALM, word: 'ok'};
    return {level: worst.level, word: worst.word, findings, alarms};
}

/**
 * @param {Report} report
 * @returns {Report[]}
 */
export function openAlarms(report) {
    return report.alarms ? report.alarms.open : [];
}

/**
 * The server's own 503s and 504s are 5xx too, and have findings of their own.
 * @param {Route} route
 * @returns {number} The rate of the 5xx responses that the route's handler caused.
 */
function failures(route) {
    return route.errors - route.refused - route.timedOut;
}

/**
 * @param {string[]} routes
 * @returns {string} The route's name if there is only one, else the number of routes.
 */
function culprit(routes) {
    const names = [...new Set(routes)];
    return names.length > 1 ? plural(names.length, 'route') : names.join();
}

/**
 * @param {number} count Of all generations.
 * @param {number} [own] Of the serving one.
 * @returns {string} A remark on the draining generations' share, if they have any.
 */
function ofOld(count, own = 0) {
    return count > own ? ` (${number(count - own)} from before a deploy)` : '';
}

/**
 * @param {Executor} executor
 * @param {Report} report
 * @returns {string} "" if none is stuck.
 */
function stuckHandlers({name, now: {stuck_now: count}, own}, report) {
    /** @type {Report[]} */
    const listed = (report.requests || []).filter((/** @type {Report} */ request) =>
        request.stuck && request.executor === name);
    const where = listed.length >= count ? ` in ${culprit(listed.map(({route}) => route))}` : '';
    return count > 0
        ? `${plural(count, 'handler')} stuck${where}${ofOld(count, own.stuck_now)}` : '';
}

/**
 * A report can catch a new request on its way to an idle thread, which is no trouble.
 * @param {Executor} executor
 * @returns {boolean} Whether more requests wait than idle threads can take.
 */
function isQueueing({own, waiting, maxThreads}) {
    const {value: reserved = 0} = named(own.settings).get('ReservedThreads') || {};
    const wanted = own.active + waitingIn(own);
    return waiting > waitingIn(own) ||
        (waiting > 0 && (wanted > own.threads || wanted > maxThreads - reserved));
}

/**
 * @param {Executor} executor
 * @param {Route[]} routes The executor's routes.
 * @param {Report} report
 * @returns {Verdict}
 */
export function judgeExecutor(executor, routes, report) {
    const {name, now, own, active, waiting, refused, timedOut, maxThreads} = executor;
    const failing = routes.filter(route => failures(route) > FAILING_SHARE * route.completed &&
        route.completed > 0);
    const stuck = stuckHandlers(executor, report);
    const alarms = openAlarms(report).filter(alarm => alarm.executor === name);
    // A pool of one thread is full whenever it works, as admin may be with this very request.
    const isBusy = (active > 1 && active >= NEARLY_FULL * maxThreads) ||
        (active > 0 && alarms.some(alarm => alarm.kind === 'liveness'));
    return verdict([
        [now.stalled, BAD, 'stalled', 'Requests wait and none completes'],
        [refused > 0, BAD, 'overloaded', `Refusing ${number(refused)} a second`],
        [stuck, BAD, 'stuck', stuck],
        [timedOut > 0, BAD, 'timing out', `${number(timedOut)} a second pass RunTimeout`],
        [isBusy, WARNING, 'busy',
            `${outOf(active, maxThreads)} threads busy${ofOld(active, own.active)}`],
        [isQueueing(executor), WARNING, 'queueing',
            `${number(waiting)} waiting${ofOld(waiting, waitingIn(own))}`],
        [failing.length > 0, WARNING, 'errors', `${number(sum(failing.map(failures)))} a second ` +
            `get 5xx from ${culprit(failing.map(route => route.name))}`],
    ], alarms);
}

/**
 * Judges the server as a whole, including the alarms of an executor that a reload has removed.
 * @param {Report} report
 * @returns {Verdict}
 */
export function judgeServer(report) {
    const {state, connections = {}, deploys = []} = report;
    const executors = named(report.executors);
    const respawn = deploys.find((/** @type {Report} */ deploy) => deploy.kind === 'respawn');
    const crashedMs = respawn ? report.time_ms - respawn.time_ms : Infinity;
    const failed = deploys.length > 0 && !deploys[0].ok && deploys[0].kind;
    const mute = [...named(report.notifiers)].filter(([, {last}]) => last && !last.ok);
    const astray = [...named(report.centres)].filter(([, centre]) =>
        centre.refusal || (centre.error && !centre.connected));
    return verdict([
        [state !== 'serving', BAD, state, `The server is ${state}`],
        [connections.open >= NEARLY_FULL * connections.limit, BAD, 'connections',
            `${outOf(connections.open, connections.limit)} connections open`],
        [crashedMs < RECENT_CRASH_MS, WARNING, 'crashed', `Respawned ${age(crashedMs)} ago`],
        [failed, WARNING, 'deploy failed', `The last ${failed} failed`],
        [mute.length > 0, WARNING, 'notifier',
            `Alarms do not reach ${mute.map(([name]) => name).join(', ')}`],
        [astray.length > 0, WARNING, 'config centre',
            `Settings do not follow ${astray.map(([name]) => name).join(', ')}`],
    ], openAlarms(report).filter(alarm => !executors.has(alarm.executor)));
}
