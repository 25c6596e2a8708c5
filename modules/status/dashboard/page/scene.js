/* Builds the page's view model, a Scene: the last few seconds' figures, judged and sorted. */
import {judgeExecutor, judgeServer} from './trouble.js';

/**
 * @typedef {import('./figures.js').Interval} Interval
 * @typedef {import('./figures.js').Route} Route
 * @typedef {import('./trouble.js').Verdict} Verdict
 * @typedef {import('./figures.js').Executor & Verdict & {routes: Route[]}} Pool
 *
 * @typedef {object} Scene
 * @property {import('./poll.js').Report} report
 * @property {Interval} interval
 * @property {Verdict} server
 * @property {Pool[]} pools The executors, worst first.
 * @property {Route[]} routes Busiest first.
 */

/**
 * @param {Route} route
 * @returns {number} Its active and waiting requests, not counting the request for this report.
 */
function demand({name, active, waiting}) {
    return active + waiting - Number(active > 0 && name.endsWith('/status.json'));
}

/**
 * As in `eagerctl top`: sorts by active plus waiting requests, then by submitted requests.
 * @param {Route} a
 * @param {Route} b
 * @returns {number}
 */
function busiestFirst(a, b) {
    return demand(b) - demand(a) || b.submitted - a.submitted ||
        Number(a.name > b.name) - Number(a.name < b.name);
}

/**
 * Breaks ties by totals and not by rates, so that the rows do not keep moving.
 * @param {Pool} a
 * @param {Pool} b
 * @returns {number}
 */
function worstFirst(a, b) {
    return b.level - a.level || b.alarms.length - a.alarms.length ||
        Number(a.name === 'admin') - Number(b.name === 'admin') ||
        b.now.submitted - a.now.submitted;
}

/**
 * @param {Interval} interval
 * @returns {Scene}
 */
export function compose(interval) {
    const report = interval.now;
    const routes = interval.routes().sort(busiestFirst);
    const pools = interval.executors().map(executor => {
        const own = routes.filter(route => route.executor === executor.name);
        return {...executor, ...judgeExecutor(executor, own, report), routes: own};
    });
    return {report, interval, server: judgeServer(report), pools: pools.sort(worstFirst), routes};
}
