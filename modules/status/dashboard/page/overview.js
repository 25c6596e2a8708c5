/* The top of the page: which server this is, what is wrong with it, and its totals. */
import {h} from './dom.js';
import {sum} from './figures.js';
import {age, moment, number, outOf, percent, plural, size} from './format.js';
import {advice} from './settings.js';
import {BAD, CALM, openAlarms} from './trouble.js';
import {TONES, badge, bar, executorLink, firstOf} from './widgets.js';

/**
 * @typedef {import('./dom.js').Content} Content
 * @typedef {import('./dom.js').Shape} Shape
 * @typedef {import('./poll.js').Report} Report
 * @typedef {import('./scene.js').Pool} Pool
 * @typedef {import('./scene.js').Scene} Scene
 */

/**
 * @param {Scene} scene
 * @returns {string} The tab's title, which is visible while another tab is in front.
 */
export function headline({server, pools}) {
    if (pools.length > 0 && pools[0].level > CALM && pools[0].level >= server.level) {
        return `${pools[0].name} ${pools[0].word}`;
    }
    return server.word;
}

/**
 * @param {Report} report
 * @param {boolean} isCurrent
 * @returns {Content}
 */
export function identity(report, isCurrent) {
    const alarms = openAlarms(report).length;
    const facts = [`generation ${report.generation}`, `up ${age(report.uptime_ms)}`];
    return [
        h('h1', {}, report.host),
        isCurrent ? badge(report.state, report.state === 'serving' ? 'good' : 'bad')
            : badge('no contact', 'bad'),
        alarms > 0 && badge(plural(alarms, 'open alarm'), 'bad solid'),
        h('p', {}, facts.join(' · '),
            h('span', {class: 'wide'}, ` · pid ${report.pid} · eagerd ${report.version}`)),
    ];
}

/**
 * @param {Report} alarm
 * @param {number} nowMs
 * @returns {Shape}
 */
function openAlarm(alarm, nowMs) {
    return h('details', {key: `${alarm.kind} ${alarm.executor}`},
        h('summary', {}, h('b', {}, alarm.kind),
            ` for ${age(nowMs - alarm.time_ms)}, since ${moment(alarm.time_ms)}`),
        h('pre', {}, `${alarm.title}\n${alarm.text}`));
}

/**
 * Names the routes that hold the threads, but only if threads are short: else none is to blame.
 * @param {Pool} pool
 * @returns {Shape | false}
 */
function holders({routes, active, maxThreads, waiting, refused}) {
    const isShort = waiting > 0 || refused > 0 || active >= maxThreads / 2;
    const most = routes.filter(route => route.active > 0).sort((a, b) => b.active - a.active);
    return isShort && most.length > 0 && h('div', {key: 'holders', class: 'holders'},
        h('h3', {}, 'Its threads are held by'),
        most.slice(0, 3).map(route => h('p', {key: route.name},
            h('code', {}, route.name), h('b', {}, outOf(route.active, maxThreads)),
            bar(route.active, maxThreads))));
}

/**
 * @param {import('./trouble.js').Verdict} verdict
 * @param {Pool | undefined} pool Without one, it is about the whole server.
 * @param {number} nowMs
 * @returns {Shape}
 */
function card({level, word, findings, alarms}, pool, nowMs) {
    return h('article', {key: pool ? `of ${pool.name}` : '', class: `card ${TONES[level]}`},
        h('div', {},
            h('h2', {}, pool ? executorLink(pool.name) : 'The server',
                badge(word, `${TONES[level]} solid`)),
            h('ul', {}, findings.map(finding =>
                h('li', {key: finding.word, class: finding.level === BAD && 'grave'},
                    finding.text)))),
        pool && holders(pool),
        alarms.length > 0 && h('div', {key: 'alarms'},
            h('h3', {}, 'Open alarms'), alarms.map(alarm => openAlarm(alarm, nowMs))),
        pool && advice(pool));
}

/**
 * @param {Scene} scene
 * @param {boolean} isCurrent
 * @returns {Content}
 */
export function troubles({report, server, pools}, isCurrent) {
    const cards = pools.filter(pool => pool.level > CALM)
        .map(pool => card(pool, pool, report.time_ms));
    if (server.level > CALM) {
        const worse = pools.filter(pool => pool.level > server.level).length;
        cards.splice(worse, 0, card(server, undefined, report.time_ms));
    }
    if (cards.length > 0) {
        return firstOf('troubles', cards, 3, shown => shown);
    }
    return h('article', {key: 'calm', class: 'card good'},
        isCurrent ? h('p', {}, h('b', {}, 'All is well. '),
            'No alarm is open, and no request is waiting, refused or stuck.')
            : h('p', {}, 'The last report showed no trouble.'));
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string} remark
 * @param {boolean} [isBad]
 * @returns {Shape}
 */
function tile(label, value, remark, isBad = false) {
    return h('div', {class: 'tile'}, h('h3', {}, label), h('b', {class: isBad && 'bad'}, value),
        h('p', {}, remark));
}

/**
 * @param {Scene} scene
 * @returns {Content}
 */
export function totals({report, interval, pools}) {
    const {connections = {}, process = {}, front = {}} = report;
    const resident = process.resident_bytes +
        (front.process && front.pid !== report.pid ? front.process.resident_bytes : 0);
    const responses = interval.responses('2xx', '3xx', '4xx', '5xx');
    const errors = interval.responses('5xx');
    const waiting = sum(pools.map(pool => pool.waiting));
    const lost = report.dropped_log_lines;
    return [
        tile('Responses/s', number(responses),
            `${percent(100 * interval.responses('4xx') / responses)} are 4xx`),
        tile('5xx/s', number(errors), `${percent(100 * errors / responses)} of all`, errors > 0),
        tile('Running', number(sum(pools.map(pool => pool.active))), `${number(waiting)} waiting` +
            (report.suspended > 0 ? `, ${number(report.suspended)} suspended` : '')),
        tile('Connections', number(connections.open), `of ${number(connections.limit)}`),
        tile('CPU', percent(interval.cpu()), `${size(resident)} resident`),
        tile('Crashes', number(report.crashes),
            lost > 0 ? `${plural(lost, 'log line')} lost` : plural(report.reloads, 'reload'),
            report.crashes > 0),
    ];
}
