/* Draws one executor's history with Chart.js, and marks the deploys on it. */
import {h, render} from './dom.js';
import {isMishap} from './events.js';
import {clock, latency, number, percent} from './format.js';
import {note} from './widgets.js';

/**
 * @typedef {import('./history.js').History} History
 * @typedef {{timeMs: number, name: string, isBad: boolean}} Mark A deploy.
 *
 * @typedef {object} Plan
 * @property {string} title
 * @property {(value: number) => string} format
 * @property {number} [least] The axis's smallest maximum. Without it the axis is logarithmic.
 * @property {string[][]} lines A point's field, the label, the colour, and "area" or "limit".
 */

const FAR_OFF = 4;

/** @type {(field: string) => string[][]} */
const percentiles = field => [[`${field}50`, 'p50', 'green'], [`${field}90`, 'p90', 'blue'],
    [`${field}99`, 'p99', 'violet']];

/** @type {Plan[]} */
const PLANS = [
    {title: 'Threads', format: number, least: 4, lines: [['active', 'active', 'blue', 'area'],
        ['threads', 'threads', 'green'], ['maxThreads', 'max', 'grey', 'limit']]},
    {title: 'Queue', format: number, least: 4, lines: [['queued', 'queued', 'amber', 'area'],
        ['offering', 'offering', 'violet'], ['maxQueue', 'max', 'grey', 'limit']]},
    {title: 'Requests a second', format: number, least: 4, lines: [
        ['completed', 'done', 'blue', 'area'], ['refused', 'refused', 'red', 'area'],
        ['timedOut', 'timed out', 'amber']]},
    {title: 'Queue wait', format: latency, lines: percentiles('wait')},
    {title: 'Run time', format: latency, lines: percentiles('run')},
    {title: 'CPU of the whole server', format: percent, least: 100,
        lines: [['cpu', 'of one CPU', 'blue', 'area']]},
];

/**
 * @param {string} name
 * @returns {string} The style sheet's colour of that name, for the light or dark scheme.
 */
function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {import('./poll.js').Report} deploy
 * @returns {Mark}
 */
function markOf(deploy) {
    const name = deploy.ok ? `${deploy.kind} #${deploy.generation}` : `failed ${deploy.kind}`;
    return {timeMs: deploy.time_ms, name, isBad: isMishap(deploy)};
}

/**
 * Draws the deploys' marks, as a hook of a Chart.js plugin.
 * @param {any} chart
 * @param {unknown} _
 * @param {{marks: Mark[]}} options Newest first. An older one's name gives way.
 */
function markDeploys({ctx, chartArea, scales}, _, {marks}) {
    let freeUpTo = Infinity;
    ctx.save();
    ctx.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    ctx.setLineDash([3, 3]);
    for (const {timeMs, name, isBad} of marks) {
        const x = Math.round(scales.x.getPixelForValue(timeMs)) + 0.5;
        const {width} = ctx.measureText(name);
        const left = Math.max(chartArea.left, Math.min(x - width / 2, chartArea.right - width));
        ctx.fillStyle = colour(isBad ? 'red' : 'faint');
        ctx.strokeStyle = ctx.fillStyle;
        ctx.beginPath();
        ctx.moveTo(x, chartArea.top - 3);
        ctx.lineTo(x, chartArea.bottom);
        ctx.stroke();
        if (left + width <= freeUpTo) {
            ctx.fillText(name, left, chartArea.top - 6);
            freeUpTo = left - 6;
        }
    }
    ctx.restore();
}

/**
 * Puts the ticks at round times, so that they move with the lines.
 * @param {any} axis
 */
function placeTimeTicks(axis) {
    const stepMs = [20000, 120000].find(ms => axis.max - axis.min <= 3 * ms) || 300000;
    axis.ticks = [];
    for (let value = Math.ceil(axis.min / stepMs) * stepMs; value <= axis.max; value += stepMs) {
        axis.ticks.push({value});
    }
}

/**
 * Times go from microseconds to seconds in an incident, so their axis spans whole powers of ten.
 * @param {any} axis
 */
function spanDecades(axis) {
    const low = Math.floor(Math.log10(Math.max(axis.min, 1)));
    const high = Math.max(Math.ceil(Math.log10(axis.max)), low + 2);
    const step = Math.ceil((high - low) / 4);
    axis.ticks = Array.from({length: Math.ceil((high - low) / step) + 1},
        (_, index) => ({value: 10 ** (low + index * step)}));
    axis.min = axis.ticks[0].value;
    axis.max = axis.ticks[axis.ticks.length - 1].value;
}

/**
 * @param {Plan} plan
 * @returns {object} The options of Chart.js. The axes have fixed sizes, so that nothing jumps.
 */
function optionsFor({format, least}) {
    const ticks = {color: () => colour('faint'), font: {size: 11}, maxRotation: 0};
    const grid = {color: () => colour('rule'), drawBorder: false, tickLength: 5};
    const range = least ? {min: 0, suggestedMax: least}
        : {type: 'logarithmic', afterBuildTicks: spanDecades};
    return {
        animation: false,
        maintainAspectRatio: false,
        interaction: {mode: 'index', intersect: false},
        layout: {autoPadding: false},
        clip: 4,
        scales: {
            x: {type: 'linear', grid, ticks: {...ticks, autoSkip: false, callback: clock},
                afterBuildTicks: placeTimeTicks,
                afterFit: (/** @type {any} */ axis) =>
                    Object.assign(axis, {height: 24, paddingLeft: 0, paddingRight: 24})},
            y: {...range, grid,
                ticks: {...ticks, maxTicksLimit: 5, autoSkip: false, precision: 0,
                    callback: (/** @type {number} */ value) => (value ? format(value) : '0')},
                afterFit: (/** @type {any} */ axis) =>
                    Object.assign(axis, {width: 54, paddingTop: 18})},
        },
        plugins: {
            deploys: {marks: []},
            legend: {display: false},
            tooltip: {callbacks: {
                title: (/** @type {any[]} */ [item]) => (item ? clock(item.parsed.x) : ''),
                label: (/** @type {any} */ item) =>
                    `${item.dataset.label} ${format(item.parsed.y)}`,
            }},
        },
    };
}

/**
 * @param {string[]} line
 * @returns {object}
 */
function datasetFor([, label, , style]) {
    return {
        label,
        data: [],
        fill: style === 'area',
        stepped: style === 'limit',
        borderDash: style === 'limit' ? [5, 4] : [],
        borderWidth: 1.5,
        borderJoinStyle: 'round',
        // A value or two between gaps would hardly show as a line.
        pointRadius: (/** @type {any} */ {dataIndex, dataset: {data}}) =>
            (data[dataIndex + 1] && data[dataIndex + 1].y === null ? 1.5 : 0),
    };
}

/**
 * Hides a limit so high that it would flatten the other lines, and a minor line that stays at 0.
 * @param {any[]} datasets
 * @param {string[][]} lines
 */
function hideIdleLines(datasets, lines) {
    const peaks = datasets.map(({data}) => Math.max(...data.map((/** @type {any} */ {y}) => y)));
    const used = Math.max(...peaks.filter((_, index) => lines[index][3] !== 'limit'));
    lines.forEach(([, , , style], index) => {
        datasets[index].hidden = style === 'limit' ? peaks[index] > FAR_OFF * Math.max(used, 1)
            : index > 0 && peaks[index] === 0;
    });
}

class Figure {
    /**
     * @param {any} Chart
     * @param {Plan} plan
     * @param {Element} element
     */
    constructor(Chart, plan, element) {
        this.plan = plan;
        this.caption = element.children[0];
        this.chart = new Chart(element.querySelector('canvas'), {
            type: 'line',
            data: {datasets: plan.lines.map(datasetFor)},
            options: optionsFor(plan),
            plugins: [{id: 'deploys', afterDatasetsDraw: markDeploys}],
        });
    }

    /**
     * @param {{x: number, point: Record<string, number>}[]} series
     * @param {Mark[]} marks
     * @param {{min: number, max: number}} range
     */
    draw(series, marks, range) {
        const {title, format, least, lines} = this.plan;
        const floor = least ? 0 : 1;
        const latest = series[series.length - 1].point;
        lines.forEach(([field, , name], index) => Object.assign(this.chart.data.datasets[index], {
            data: series.map(({x, point}) =>
                ({x, y: Number.isFinite(point[field]) ? Math.max(point[field], floor) : null})),
            borderColor: colour(name),
            pointBackgroundColor: colour(name),
            backgroundColor: `${colour(name)}26`,
        }));
        hideIdleLines(this.chart.data.datasets, lines);
        this.chart.options.plugins.deploys.marks = marks;
        Object.assign(this.chart.options.scales.x, range);
        this.chart.update('none');
        render(this.caption, h('h3', {}, title), lines.map(([field, label, name, style = '']) =>
            h('span', {class: `key ${name} ${style}`}, `${label} `,
                h('b', {}, format(latest[field])))));
    }
}

/**
 * @param {HTMLElement} container
 * @param {string} url Chart.js's URL. If the server lacks the file, its response says why.
 */
async function explainAbsence(container, url) {
    const response = await fetch(url).catch(() => undefined);
    const cause = response && response.status === 404 ? await response.text()
        : 'Chart.js 3 did not load.';
    render(container, note(`There are no charts. ${cause}`));
}

export class Charts {
    /**
     * @param {HTMLElement} container
     * @param {string} url Chart.js's URL. By now the script has either run or failed to load.
     */
    constructor(container, url) {
        const {Chart} = /** @type {any} */ (window);
        /** @type {Figure[]} */
        this.figures = [];
        if (!Chart || !(parseInt(Chart.version, 10) >= 3)) {
            explainAbsence(container, url);
            return;
        }
        Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
        render(container, PLANS.map(({title}) => h('figure', {}, h('figcaption', {}),
            h('div', {}, h('canvas', {role: 'img', 'aria-label': `${title}, over time`})))));
        this.figures = PLANS.map((plan, index) =>
            new Figure(Chart, plan, container.children[index]));
    }

    /**
     * @param {History} history
     * @param {string} executor
     * @param {number} endMs
     * @param {number} spanMs
     */
    draw(history, executor, endMs, spanMs) {
        const range = {min: endMs - spanMs, max: endMs};
        const isShown = (/** @type {number} */ timeMs) => timeMs >= range.min && timeMs <= endMs;
        const series = history.samples.filter(sample => isShown(sample.timeMs))
            .map(({timeMs, points}) => ({x: timeMs, point: points.get(executor) || {}}));
        const marks = [...history.deploys.values()].filter(deploy => isShown(deploy.time_ms))
            .sort((a, b) => b.time_ms - a.time_ms).map(markOf);
        if (series.length > 0) {
            this.figures.forEach(figure => figure.draw(series, marks, range));
        }
    }
}
