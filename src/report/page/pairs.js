// The page of explain for a folder of logs: a heat map of the hosts' pairs, and the slow tests.

const HEAT_TITLE = "Bandwidth between hosts";
const HEAT_STEPS = ["normal", "slow, over 75%", "50 to 75%", "25 to 50%", "under 25%, or failed"];
/** In pixels: the greatest side of the map and of a cell, the room for names, and the least between two names. */
const [HEAT_SIDE, HEAT_CELL, HEAT_NAMES, HEAT_NAME_PITCH] = [760, 44, 150, 14];
const LISTED_TESTS = 50;

/** @typedef {{row: number, column: number, test: HostTest}} HeatCell */

/** From 1 on, as the loads' colours are. @param {HostTest} test */
function heatStep([, share, , isSlow]) {
  return isSlow ? 5 - Math.min(Math.floor(share * 4), 3) : 1;
}

/**
 * The cells of each row, by column. A pair's slowest test stands for it. A test of one host is on the diagonal.
 * A group marks the hosts that follow each other in it, unless those have a test of their own.
 * @param {PairStudy} study
 */
function heatRows({ hosts, tests }) {
  const rows = hosts.map(() => /** @type {Map<number, HeatCell>} */ (new Map()));
  /** @param {HostTest} test */
  const rank = ([members, share]) => share + (members.length > 2 ? 1e6 : 0);
  /** @param {number} row @param {number} column @param {HostTest} test */
  const put = (row, column, test) => {
    const held = rows[row].get(column);
    if (!held || rank(test) < rank(held.test)) rows[row].set(column, { row, column, test });
  };
  for (const test of tests)
    test[0].forEach((host, i) => {
      const next = test[0][(i + 1) % test[0].length];
      put(host, next, test);
      put(next, host, test);
    });
  return rows.map((row) => [...row.values()].sort((a, b) => a.column - b.column));
}

/** @param {PairStudy} study @param {HostTest} test */
function testedHosts({ hosts }, [members]) {
  const names = members.map((host) => hosts[host][0]);
  return names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${digits(names.length - 3)} more` : names.join(", ");
}

/** @param {PairStudy} study @param {HostTest} test */
function testTip(study, test) {
  const [, share, bandwidth, , suspect, file] = test;
  const result = share ? `${bandwidth.toPrecision(3)} GB/s, ${Math.round(100 * share)}% of the expected` : "failed";
  const cause = suspect < 0 ? [] : [`suspect: ${study.suspects[suspect]}`];
  return [testedHosts(study, test), result, ...cause, file].join("\n");
}

/** Names as many hosts as fit, and rules a line where the leaves change. @param {SVGElement} picture @param {PairStudy} study @param {number} margin @param {number} cell */
function drawHeatAxes(picture, { hosts }, margin, cell) {
  const stride = Math.ceil(HEAT_NAME_PITCH / cell);
  const end = margin + hosts.length * cell;
  const borders = hosts.flatMap(([, segment], i) => (i && segment !== hosts[i - 1][1] ? [margin + i * cell] : []));
  hosts.forEach(([name], i) => {
    if (i % stride) return;
    const [words, middle] = [shortened(name, margin - 10), margin + (i + 0.5) * cell + 4];
    picture.append(
      caption(margin - 6, middle, "end", words),
      filled(caption(6 - margin, middle, "start", words), { transform: "rotate(-90)" }, []),
    );
  });
  if (!borders.length || borders.length * 8 > end - margin) return;
  const d = borders.map((at) => `M${at},${margin}V${end}M${margin},${at}H${end}`).join("");
  picture.append(svg("path", { class: "border", d }));
}

/** @param {PairStudy} study @param {HeatCell[][]} rows @param {number} margin @param {number} cell @param {number} width */
function drawHeatMap(study, rows, margin, cell, width) {
  const side = rows.length * cell;
  const picture = canvas(width, margin + side + 2, HEAT_TITLE);
  // A cell is never under two pixels, so that one slow pair among thousands of hosts still shows.
  const size = Math.max(cell >= 8 ? cell - 1 : cell, 2);
  /** @param {HeatCell} at */
  const square = ({ row, column }) => `M${margin + column * cell},${margin + row * cell}h${size}v${size}h${-size}Z`;
  const cells = rows.flat();
  picture.append(svg("rect", { class: "untested", x: margin, y: margin, width: side, height: side }));
  for (let step = 1; step <= HEAT_STEPS.length; step++) {
    const d = cells.flatMap((at) => (heatStep(at.test) === step ? [square(at)] : [])).join("");
    picture.append(svg("path", { class: `heat heat${step}`, d }));
  }
  for (const { row, column, test } of cell >= 28 ? cells : []) {
    const words = test[1] ? String(Math.round(100 * test[1])) : "×";
    const figure = caption(margin + (column + 0.5) * cell, margin + (row + 0.5) * cell + 4, "middle", words);
    picture.append(filled(figure, { class: `on-heat${heatStep(test)}` }, []));
  }
  drawHeatAxes(picture, study, margin, cell);
  const cursor = svg("path", { class: "line-cursor" });
  const reach = svg("rect", { class: "heat-reach", x: margin, y: margin, width: side, height: side });
  withTooltip(reach, (event) => {
    const box = reach.getBoundingClientRect();
    const [row, column] = [(event.clientY - box.top) / box.height, shareAcross(reach, event)].map((share) =>
      Math.min(Math.max(Math.floor(share * rows.length), 0), rows.length - 1),
    );
    const at = rows[row].find((other) => other.column === column);
    return at ? testTip(study, at.test) : `${study.hosts[row][0]}, ${study.hosts[column][0]}\nnot tested`;
  });
  picture.append(cursor, reach);
  const tested = rows.filter((row) => row.length);
  return withKeys(
    picture,
    tested.map((row) => row.length),
    (row, column) => ({
      node: filled(cursor, { d: square(tested[row][column]) }, []),
      words: testTip(study, tested[row][column].test),
    }),
  );
}

/** @param {PairStudy} study */
function heatMap(study) {
  const rows = heatRows(study);
  const cell = Math.min(HEAT_CELL, HEAT_SIDE / rows.length);
  const margin = Math.ceil(
    Math.min(HEAT_NAMES, 12 + study.hosts.reduce((most, [name]) => Math.max(most, textWidth(name)), 0)),
  );
  const entries = HEAT_STEPS.map((words, i) =>
    html(
      "span",
      {},
      svg("svg", { viewBox: "0 0 24 12" }, svg("path", { class: `heat heat${i + 1}`, d: "M0,0H24V12H0Z" })),
      words,
    ),
  );
  /** @returns {Cell[][]} */
  const data = () => [
    ["hosts", "share_of_expected", "busbw_GBps", "slow", "suspect", "file"],
    ...study.tests.map(([members, share, bandwidth, isSlow, suspect, file]) => [
      members.map((host) => study.hosts[host][0]).join(" "),
      share,
      share ? bandwidth : null,
      Number(isSlow),
      study.suspects[suspect] ?? null,
      file,
    ]),
  ];
  return savableFigure(
    HEAT_TITLE,
    { class: "wide" },
    data,
    html("figcaption", {}, HEAT_TITLE),
    html("div", { class: "legend" }, "Of the expected bandwidth:", ...entries),
    fitted(Math.ceil(margin + rows.length * cell) + 2, WIDE, (width) => drawHeatMap(study, rows, margin, cell, width)),
  );
}

/** @param {PairStudy} study */
function slowTestsSection(study) {
  const slow = study.tests.filter((test) => test[3]).sort((a, b) => a[1] - b[1]);
  if (!slow.length) return [];
  const cells = slow.slice(0, LISTED_TESTS).map((test) => {
    const [, share, bandwidth, , suspect, file] = test;
    const figures = share ? [bandwidth.toPrecision(3), `${Math.round(100 * share)}%`] : ["failed", ""];
    return [testedHosts(study, test), ...figures, study.suspects[suspect] ?? "none", file];
  });
  const rest =
    slow.length > LISTED_TESTS
      ? [note(`The slowest ${LISTED_TESTS} of ${digits(slow.length)}. The map's CSV has all.`)]
      : [];
  return [
    section(
      "Slow tests",
      table(["Hosts", ">Bus bandwidth, GB/s", ">Of the expected", "Suspect", "Log"], cells),
      ...rest,
    ),
  ];
}

/** @param {PairStudy} study */
function pairSections(study) {
  const hasGroups = study.tests.some(([members]) => members.length > 2);
  const words = [
    "A slow host is a row and a column, and a slow leaf or spine is a block. Lines part the hosts that share leaves.",
    "An empty cell was not tested.",
    ...(hasGroups ? ["A test of more than two hosts marks those that follow each other in it."] : []),
  ];
  return [section("Pairs", note(words.join(" ")), heatMap(study)), ...slowTestsSection(study)];
}
