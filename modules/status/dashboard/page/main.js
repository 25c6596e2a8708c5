/* Holds what the user has chosen, and redraws the page on each report and each choice. */
import {Charts} from './charts.js';
import {byId, h, holdHeight, render} from './dom.js';
import * as events from './events.js';
import {age, moment} from './format.js';
import {History} from './history.js';
import * as overview from './overview.js';
import {poll} from './poll.js';
import {compose} from './scene.js';
import {advice, settings} from './settings.js';
import * as tables from './tables.js';
import {CALM} from './trouble.js';
import {expanded} from './widgets.js';

/**
 * @typedef {import('./scene.js').Pool} Pool
 * @typedef {import('./scene.js').Scene} Scene
 */

const STEADY_MS = 10000;

const [executorMenu, spanMenu, filter] = ['executor', 'span', 'filter']
    .map(id => /** @type {HTMLInputElement} */ (byId(id)));
const charts = new Charts(byId('charts'), /** @type {HTMLScriptElement} */ (byId('chart-js')).src);
const past = new History();

/** @typedef {{scene: Scene, receivedMs: number}} Snapshot The time is the browser's. */
/** @type {Snapshot | undefined} */
let latest;
/** @type {Snapshot | undefined} What stays on the page during a pause. */
let paused;
/** Why the last poll brought no report, if it did not. */
let failure = '';
/** The executor that the charts show while the user has chosen none. */
let followed = '';

/** @returns {string} The executor that the user has chosen, which a link can carry. */
function chosenName() {
    return new URLSearchParams(location.hash.slice(1)).get('executor') || '';
}

/** @param {string} executor "" to follow the worst. */
function choose(executor) {
    location.replace(`#${executor && new URLSearchParams({executor})}`);
}

/**
 * Follows one executor until another is worse, so that the charts do not keep switching.
 * @param {Pool[]} pools
 * @returns {Pool | undefined}
 */
function follow(pools) {
    const current = pools.find(pool => pool.name === followed);
    const worst = current && current.level >= pools[0].level ? current : pools[0];
    followed = worst ? worst.name : '';
    return worst;
}

/** @param {Snapshot | undefined} shown */
function showContact(shown) {
    const cause = failure || (paused ? 'Paused.' : '');
    const since = shown && `These figures are from ${moment(shown.scene.report.time_ms)}, ` +
        `${age(Date.now() - shown.receivedMs)} ago.`;
    byId('banner').hidden = !cause;
    document.body.classList.toggle('stale', Boolean(failure));
    render(byId('banner'), h('b', {role: 'alert'}, cause), ' ', cause && since,
        failure && ' Trying again every second.');
    render(byId('pause'), paused ? 'Resume' : 'Pause');
    if (latest) {
        const state = failure ? 'no contact' : overview.headline(latest.scene);
        document.title = `${state} · ${latest.scene.report.host} · eagerd`;
    }
}

/**
 * @param {Scene} scene
 * @returns {Pool | undefined} The executor that it shows.
 */
function showDetail({pools, report}) {
    const worst = follow(pools);
    const chosen = pools.find(pool => pool.name === chosenName());
    const pool = chosen || worst;
    render(executorMenu, h('option', {value: ''}, `${followed} (follows the worst)`),
        pools.map(({name}) => name).sort().map(name =>
            h('option', {key: name, value: name}, name)));
    const value = chosen ? chosen.name : '';
    if (executorMenu.value !== value) {
        executorMenu.value = value;
    }
    // An executor in trouble shows its advice on its card instead.
    render(byId('advice'), pool && pool.level === CALM && advice(pool));
    render(byId('settings'), pool && settings(pool));
    charts.draw(past, pool ? pool.name : '', report.time_ms, Number(spanMenu.value) * 60000);
    return pool;
}

/** @param {number} holdMs For the parts whose rows come and go. */
function holdHeights(holdMs) {
    ['troubles', 'requests'].forEach(id => holdHeight(byId(id), holdMs));
}

/** Redraws the page. In a hidden tab only the title is updated. */
function show() {
    const shown = paused || latest;
    showContact(shown);
    if (!shown || document.hidden) {
        return;
    }
    const {scene} = shown;
    /** @type {HTMLElement} */ (document.querySelector('main')).hidden = false;
    render(byId('identity'), overview.identity(scene.report, !failure));
    render(byId('troubles'), overview.troubles(scene, !failure));
    render(byId('totals'), overview.totals(scene));
    render(byId('executors'), tables.executors(scene, showDetail(scene)));
    render(byId('routes'), tables.routes(scene, filter.value));
    render(byId('requests'), tables.requests(scene));
    render(byId('alarms'), events.alarms(scene.report));
    render(byId('deploys'), events.deploys(scene.report));
    render(byId('notifiers'), events.notifiers(scene.report));
    const centres = events.centres(scene.report);
    byId('centres-panel').hidden = centres.length === 0;
    render(byId('centres'), centres);
    holdHeights(STEADY_MS);
}

/** @param {import('./poll.js').Outcome} outcome */
function receive(outcome) {
    if ('report' in outcome) {
        failure = '';
        latest = {scene: compose(past.add(outcome.report)), receivedMs: Date.now()};
    } else {
        failure = outcome.failure;
        past.addGap();
    }
    show();
}

/** @param {MouseEvent} event */
function click(event) {
    const {dataset: {executor, expand}, id} = /** @type {HTMLElement} */ (event.target);
    if (executor) {
        choose(executor);
        byId('detail').scrollIntoView({block: 'nearest'});
    } else if (expand) {
        if (!expanded.delete(expand)) {
            expanded.add(expand);
        }
        holdHeights(0);
        show();
    } else if (id === 'pause') {
        paused = paused ? undefined : latest;
        show();
    }
}

document.addEventListener('click', click);
document.addEventListener('visibilitychange', show);
window.addEventListener('hashchange', show);
window.addEventListener('resize', () => holdHeights(0));
executorMenu.addEventListener('change', () => choose(executorMenu.value));
spanMenu.addEventListener('change', show);
filter.addEventListener('input', show);
poll(/** @type {HTMLAnchorElement} */ (byId('report')).href, receive);
