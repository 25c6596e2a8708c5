/* The tables of executors, routes and running requests. */
import {h} from './dom.js';
import {sum} from './figures.js';
import {age, latency, number, outOf} from './format.js';
import {BAD, NEARLY_FULL, WARNING} from './trouble.js';
import {TONES, badge, bar, executorLink, figure, firstOf, note, table} from './widgets.js';

/** The report lists this many requests of a draining generation, and more of the serving one. */
const FEWEST_LISTED = 20;

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./figures.js').Flow} Flow
 * @typedef {import('./figures.js').Route} Route
 * @typedef {import('./poll.js').Report} Report
 * @typedef {import('./scene.js').Pool} Pool
 * @typedef {import('./scene.js').Scene} Scene
 */

/**
 * @param {number} value
 * @param {number} limit
 * @param {number} [highShare] The share of the limit from which the gauge is coloured.
 * @returns {Content}
 */
function gauge(value, limit, highShare = 0.7) {
    const share = value / limit;
    return h('span', {class: share >= highShare && TONES[share >= 1 ? BAD : WARNING]},
        h('span', {}, outOf(value, limit)), bar(value, limit));
}

/** @type {[string, string, (flow: Flow) => Content][]} */
const FLOW_COLUMNS = [
    ['Done/s', 'number', flow => figure(flow.completed)],
    ['Refused/s', 'number', flow => figure(flow.refused, 'bad')],
    ['Wait p99', 'number', flow => latency(flow.waitUs[2])],
    ['Run p50', 'number', flow => latency(flow.runUs[0])],
    ['Run p99', 'number', flow => latency(flow.runUs[2])],
];

/** @type {[string, string, (pool: Pool) => Content][]} */
const EXECUTOR_COLUMNS = [
    ['Executor', 'name', ({name, now, word, level}) => [executorLink(name), ' ',
        badge(word, TONES[level]), now.module && h('small', {}, ` a pool of ${now.module}`)]],
    ['Active', 'gauge', pool =>
        gauge(pool.active, pool.maxThreads, pool.alarmShare || NEARLY_FULL)],
    ['Queued', 'gauge', pool => gauge(pool.now.queued, pool.maxQueue)],
    ['Threads', 'number', pool => number(pool.now.threads)],
    ...FLOW_COLUMNS,
];

/** @type {[string, string, (route: Route) => Content][]} */
const ROUTE_COLUMNS = [
    ['Route', 'name', route => [h('code', {}, route.name), ' ', h('small', {}, route.executor)]],
    ['Active', 'number', route => figure(route.active)],
    ['Waiting', 'number', route => figure(route.waiting, 'warning')],
    ...FLOW_COLUMNS,
    ['5xx/s', 'number', route => figure(route.errors, 'bad')],
    ['5xx in all', 'number wide', route => figure(route.allErrors)],
];

/** @type {[string, string, (request: Report) => Content][]} */
const REQUEST_COLUMNS = [
    ['Request', 'name', ({kind, method, target, stuck}) => [
        stuck && badge('stuck', 'bad solid'), stuck && ' ',
        h('code', {}, kind === 'task' ? 'a task' : `${method} ${target}`)]],
    ['For', 'number', ({running_ms: ms, stuck}) =>
        h('span', {class: stuck && 'bad'}, ms < 60000 ? latency(ms * 1000) : age(ms))],
    ['Route', 'text', request => h('code', {}, request.route)],
    ['Thread', 'text', request => request.thread],
    ['Generation', 'number', request => String(request.generation)],
    ['Client', 'text', request => request.client || '–'],
    ['Id', 'text', request => h('code', {}, request.id)],
];

/**
 * @param {Scene} scene
 * @param {Pool | undefined} charted
 * @returns {Content}
 */
export function executors({pools}, charted) {
    if (pools.length === 0) {
        return note('No generation has given its figures.');
    }
    return firstOf('executors', pools, 8, rows => table(EXECUTOR_COLUMNS, rows,
        pool => ({key: pool.name, class: pool === charted && 'charted'})));
}

/**
 * @param {Scene} scene
 * @param {string} filter
 * @returns {Content}
 */
export function routes(scene, filter) {
    const wanted = filter.trim().toLowerCase();
    const matching = scene.routes.filter(route =>
        `${route.name} ${route.executor}`.toLowerCase().includes(wanted));
    const unlisted = scene.report.unlisted_routes;
    return [matching.length === 0
        ? note(wanted ? 'No route matches.' : 'No route has had a request.')
        : firstOf('routes', matching, 10, rows => table(ROUTE_COLUMNS, rows,
            route => ({key: `${route.executor}\n${route.name}`}))),
    unlisted > 0 && note(`Past MaxReportedRoutes, ${number(unlisted)} more are added up as ` +
        '(other routes) or (other tasks).'),
    ].flat();
}

/**
 * The running requests, without the request for the report, which is always among them.
 * @param {Scene} scene
 * @returns {Content}
 */
export function requests({report, pools}) {
    /** @type {Report[]} */
    const running = (report.requests || []).filter((/** @type {Report} */ request) =>
        request.module !== 'status' || request.running_ms >= 1000);
    if (running.length === 0) {
        return note('Nothing is running.');
    }
    running.sort((a, b) => b.stuck - a.stuck || b.running_ms - a.running_ms);
    const active = sum(pools.map(pool => (pool.now.module ? 0 : pool.active)));
    const isCut = running.length >= FEWEST_LISTED && active > report.requests.length;
    return [firstOf('requests', running, 8, rows => table(REQUEST_COLUMNS, rows,
        request => ({key: `${request.pid} ${request.kind} ${request.number}`}))),
    isCut && note(`These are the oldest of ${number(active)}. eagerctl requests lists them all.`),
    ].flat();
}
