// The status page. It shows the reports and decides nothing. Text from them only ever becomes text nodes.

const GROUPS_AT_ONCE = 20;
const INCIDENTS_AT_ONCE = 8;
const MOST_PICKETS = 1000;
const SLOTS = 16384;
const TIMEOUT_MS = 15000;

// The worst first.
const HEALTH = {
  down: ["bad", "Primary down"], "at-risk": ["bad", "Cannot fail over"], degraded: ["warn", "Degraded"],
  held: ["idle", "On hold"], ok: ["good", "Healthy"],
};
const RESULTS = {
  switched: ["good", "Switched"], down: ["bad", "Primary down"], election: ["idle", "Election"],
  recovered: ["good", "Recovered"], aborted: ["warn", "Called off"], repair: ["warn", "Repair"],
  interrupted: ["idle", "Interrupted"], uncovered: ["bad", "Slots not served"], covered: ["good", "Served again"],
};
const LOSSES = {
  none: "No write was lost.", salvaged: "Writes that only the old primary held were saved to a file.",
  lost: "Some writes could not be saved.",
};
// The text of these steps is a reason, which needs to be told what it is the reason for.
const STEPS = {
  "+sdown": ["bad", "Seen down"], "+odown": ["bad"], "-sdown": ["good"], "+amnesia": ["bad", "Restarted with less"],
  "+try-failover": ["", "Stood for election"], "+elected-leader": ["", "Elected"],
  "+passed-over": ["", "Passed over"], "+selected-slave": ["", "Chosen"], "+donor": ["", "Hands over its writes"],
  "+switch-master": ["good", "New primary announced"], "+slave-reconf-done": ["", "Replica repointed"],
  "+failover-end": ["good"], "+failover-blocked": ["bad", "Blocked"], "+no-majority": ["bad", "No majority"],
  "+fenced": ["warn", "Fenced"], "+diverged": ["warn", "Writes salvaged"], "+salvage-failed": ["bad", "Salvage failed"],
  "+refused": ["warn", "Refused"], "+cluster-failover": ["", "Ordered"],
  "+slots-uncovered": ["bad"], "-slots-uncovered": ["good"],
};

const view = {groups: [], clusters: [], incidents: [], olderIncidents: false, groupLimit: GROUPS_AT_ONCE,
  incidentLimit: INCIDENTS_AT_ONCE, chosen: null, updated: null};
const $ = id => document.getElementById(id);

function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = classes;
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Keeps the elements whose data has not changed, and with them the reader's selection and focus.
const drawn = new WeakMap();
function draw(parent, items, build, whenEmpty) {
  const old = new Map([...parent.children].map(child => [drawn.get(child), child]));
  const children = items.map(item => {
    const key = JSON.stringify(item, (name, value) => /^(age_ms|for_ms|offset|hold_ms)$/.test(name) ? 0 : value);
    const child = old.get(key) ?? build(item);
    old.delete(key);
    drawn.set(child, key);
    return child;
  });
  if (!items.length && whenEmpty) children.push(make("p", "empty quiet", whenEmpty));
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  children.forEach((child, i) => parent.children[i] === child || parent.insertBefore(child, parent.children[i] ?? null));
}

function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Words.

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const words = name => name.replaceAll("-", " ");
const health = group => HEALTH[group.health] ?? ["warn", words(group.health)];

function scaled(value, units) {
  const [size, unit] = units.findLast(([least]) => value >= least) ?? units[0];
  return `${Number((value / size).toFixed(value < 10 * size ? 1 : 0))} ${unit}`;
}
const duration = ms => scaled(ms, [[1, "ms"], [1e3, "s"], [6e4, "min"], [36e5, "h"], [864e5, "d"]]);
const bytes = size => scaled(size, [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"]]);

function moment(unixMs) {
  const date = new Date(unixMs);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString()
    : date.toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
}

// Groups.

function nodeBox(node) {
  const ok = node.state === "ok";
  const tone = ok ? "good" : ["down", "unreachable", "stranger"].includes(node.state) ? "bad" : "warn";
  const state = !ok ? words(node.state) : node.role === "primary" ? "up"
    : node.lag_bytes ? `${bytes(node.lag_bytes)} behind` : "in sync";
  return make("div", `node ${node.role} ${tone}`,
    make("div", "title", make("b", "sentence", node.role), make("span", "state", state)),
    make("div", "address", node.address),
    ok && node.verdict && node.verdict !== "eligible" && make("p", "quiet sentence", node.reason));
}

// From the primary to each replica, along the zones' margins, wherever the layout has put them.
function drawWires(topology) {
  const svg = topology.querySelector("svg");
  const middle = node => node.offsetTop + node.offsetHeight / 2;
  const margin = node => node.offsetLeft - 13;
  const primary = topology.querySelector(".primary");
  svg.replaceChildren(...[...topology.querySelectorAll(".replica")].map(replica => {
    const across = replica.parentNode.querySelector(".node").offsetTop - 9;
    const detour = margin(replica) === margin(primary) ? "" : `V${across} H${margin(replica)}`;
    const path = document.createElementNS(svg.namespaceURI, "path");
    path.setAttribute("d", `M${primary.offsetLeft} ${middle(primary)} H${margin(primary)} ${detour}
                            V${middle(replica)} H${replica.offsetLeft}`);
    path.classList.toggle("broken", !replica.matches(".good") || !primary.matches(".good"));
    return path;
  }));
}

function topology(group) {
  const zones = [...new Set(group.nodes.map(node => node.zone))].sort();
  const label = zone => zone === null ? "No zone" : `Zone ${zone}${zone === group.preferred_zone ? " · preferred" : ""}`;
  return make("div", "topology",
    zones.map(zone => make("div", "zone", make("h4", "", label(zone)),
      group.nodes.filter(node => node.zone === zone).map(nodeBox))),
    document.createElementNS("http://www.w3.org/2000/svg", "svg"));
}

function outlook({failover, voters, step}) {
  const votes = `${failover.voters_at_hand} of ${count(voters, "supervisor")} at hand, ${failover.votes_needed} needed`;
  const next = step ? `Failing over: ${step.replaceAll("_", " ")}`
    : failover.possible && failover.target ? `Next in line: ${failover.target}` : null;
  return make("p", "outlook quiet", [next, votes].filter(Boolean).join(" · "));
}

function groupCard(group) {
  const [tone, label] = health(group);
  return make("article", `card group ${tone}`,
    make("div", "title", make("h3", "", group.name),
      make("span", "quiet", `${group.cluster ? `${count(group.slot_count, "slot")} · ` : ""}epoch ${group.epoch}`),
      make("span", "state pill", label)),
    make("ul", "problems", group.problems.map(problem => make("li", "", problem))),
    topology(group), outlook(group));
}

function matchingGroups() {
  const wanted = $("filter").value.trim().toLowerCase();
  const texts = group => [group.name, health(group)[1], ...group.nodes.flatMap(n => [n.address, n.zone ?? "", n.state])];
  return view.groups.filter(group => texts(group).some(text => text.toLowerCase().includes(wanted)))
    .sort((a, b) => (b.name === view.chosen) - (a.name === view.chosen));
}

function showGroups() {
  const groups = matchingGroups();
  draw($("groups"), groups.slice(0, view.groupLimit), groupCard,
    view.groups.length ? "No group matches." : "Add one with SENTINEL MONITOR.");
  $("more-groups").hidden = groups.length <= view.groupLimit;
  say("more-groups", `Show more (${count(groups.length - view.groupLimit, "group")} left)`);
  document.querySelectorAll(".topology").forEach(drawWires);
}

// The overview.

function verdict(groups) {
  const down = groups.filter(group => group.health === "down").length;
  const unwell = groups.filter(group => group.health !== "ok").length;
  if (down) return `${count(down, "group")} ${down === 1 ? "has" : "have"} no primary`;
  if (view.clusters.some(cluster => cluster.uncovered_slots)) return "A cluster does not serve all its slots";
  if (unwell) return `${count(unwell, "group")} need${unwell === 1 ? "s" : ""} attention`;
  return groups.length > 1 ? `All ${count(groups.length, "group")} are healthy`
    : groups.length ? "The group is healthy" : "No group is watched";
}

// When the groups have more than one kind of trouble, the verdict alone would hide some.
function tally(groups) {
  const labels = groups.filter(group => group.health !== "ok").map(group => health(group)[1].toLowerCase());
  const kinds = [...new Set(labels)];
  return kinds.length > 1 ? kinds.map(kind => `${kind}: ${labels.filter(label => label === kind).length}`) : [];
}

function picket([name, tone]) {
  return Object.assign(make("i", tone), {title: name, onclick: () => choose(name)});
}

function memberChip({address, state}) {
  return make("li", state === "ok" ? "good" : "bad", make("span", "state", state === "ok" ? "" : words(state)),
    make("span", address ? "address" : "", address ?? "This supervisor"));
}

function showOverview(supervisor, webhooks) {
  const members = new Map();
  for (const member of view.groups.flatMap(group => group.members))
    if (!members.has(member.id) || member.state !== "ok") members.set(member.id, member);
  const nodes = view.groups.flatMap(group => group.nodes);
  const zones = new Set(nodes.map(node => node.zone).filter(Boolean));
  say("identity", [supervisor.id.slice(0, 8), supervisor.zone && `zone ${supervisor.zone}`, supervisor.release]
    .filter(Boolean).join(" · "));
  say("verdict", verdict(view.groups));
  say("totals", [count(view.groups.length, "group"), count(nodes.length, "node"), zones.size && count(zones.size, "zone"),
    count(members.size + 1, "supervisor"), ...tally(view.groups)].filter(Boolean).join(" · "));
  document.title = `${verdict(view.groups)} · Picket`;
  draw($("notices"), [
    supervisor.observing && "This supervisor only observes: it neither votes nor acts.",
    supervisor.tilt && "This supervisor stalled, and waits for fresh answers.",
    ...view.clusters.map(each => each.uncovered_slots &&
      `Cluster ${each.name} does not serve ${each.uncovered_slots.toLocaleString("en")} of ${count(SLOTS, "slot")}.`),
    ...webhooks.map(each => each.failing && `Webhook ${each.name} is failing: ${each.last_error}`),
  ].filter(Boolean), text => make("li", "", text));
  $("fence").classList.toggle("dense", view.groups.length > 120);
  draw($("fence"), view.groups.slice(0, MOST_PICKETS).map(group => [group.name, health(group)[0]]), picket);
  draw($("members"), [{state: supervisor.cannot_save ? "cannot-save" : "ok"},
    ...[...members.values()].sort((a, b) => a.address.localeCompare(b.address))], memberChip);
}

// Incidents.

function timelineStep(step, beganMs) {
  const [tone, title] = step.event.startsWith("-failover-abort") ? ["warn", "Called off"] : STEPS[step.event] ?? [""];
  return make("li", tone, make("time", "", `+${duration(Math.max(0, step.unix_ms - beganMs))}`),
    make("div", "", make("p", "sentence", title && make("b", "", `${title}: `), step.text),
      make("p", "address quiet", `${step.event} ${step.subject}`)));
}

const unfolded = new Map();
function incidentCard(incident) {
  const [tone, label] = RESULTS[incident.result] ?? ["idle", words(incident.result)];
  const tookMs = incident.timings?.announced_ms ?? null;
  const place = (address, zone) => zone ? `${address} (${zone})` : address;
  const move = [place(incident.from, incident.from_zone), incident.to && place(incident.to, incident.to_zone)];
  const summary = make("summary", tone,
    make("div", "title", make("h3", "", incident.group), make("span", "quiet", moment(incident.began_unix_ms)),
      make("span", "state pill", tookMs === null ? label : `${label} in ${duration(tookMs)}`)),
    incident.reason && make("p", "sentence", incident.reason),
    make("p", "address quiet", move.filter(Boolean).join(" → ")),
    LOSSES[incident.loss] && make("p", "quiet", LOSSES[incident.loss]));
  const card = make("details", "card incident", summary,
    make("ol", "timeline", incident.timeline.map(step => timelineStep(step, incident.began_unix_ms))),
    incident.steps_omitted > 0 && make("p", "quiet", `${count(incident.steps_omitted, "step")} left out.`));
  card.open = unfolded.get(incident.id) ?? incident.id === view.incidents[0].id;
  summary.onclick = () => void unfolded.set(incident.id, !card.open);
  return card;
}

function showIncidents() {
  say("incidents-title", view.chosen === null ? "Incidents" : `Incidents of ${view.chosen}`);
  draw($("incidents"), view.incidents, incidentCard, "Nothing has happened.");
  $("more-incidents").hidden = !view.olderIncidents;
}

// Keeping up. An event asks for a reading soon, and lag, which has no event, is read at a slow beat. Both slow down
// as the fleet grows.

let stream = null, timer = null, dueMs = Infinity, reading = false, lastReadMs = 0;

// A page that was opened with a password in its URL may not use relative ones.
const api = path => `${location.origin}${location.pathname}api/v1/${path}`;

async function report(path) {
  const response = await fetch(api(path), {signal: AbortSignal.timeout(TIMEOUT_MS)});
  const body = await response.json();
  if (body.error) throw new Error(body.error);
  return body;
}

function showLink(tone, text) {
  $("link").className = `state ${tone}`;
  say("link", text);
  document.body.classList.toggle("stale", tone === "bad");
}

async function read() {
  const [status, {webhooks}] = await Promise.all([report("status"), report("webhooks")]);
  const rank = group => Object.keys(HEALTH).indexOf(group.health);
  const names = new Intl.Collator([], {numeric: true});
  view.groups = status.groups.sort((a, b) => rank(a) - rank(b) || names.compare(a.name, b.name));
  view.clusters = status.clusters;
  const history = await readHistory();
  Object.assign(view, {incidents: history.incidents, olderIncidents: history.next !== null, updated: Date.now()});
  showOverview(status.supervisor, webhooks);
  showGroups();
  showIncidents();
}

// The chosen group may be gone, or have a name that a URL cannot give back.
async function readHistory() {
  const path = `history?limit=${view.incidentLimit}`;
  if (view.chosen === null) return report(path);
  return report(`${path}&group=${encodeURIComponent(view.chosen)}`).catch(() => ({incidents: [], next: null}));
}

async function refresh() {
  dueMs = Infinity;
  if (document.hidden) return;
  if (reading) return readIn(100);
  reading = true;
  try {
    if (!stream || stream.readyState === EventSource.CLOSED) listen();
    await read();
    showLink("good", "Live");
  } catch (error) {
    console.warn(error);
    showLink("bad", "No contact");
    say("verdict", "This supervisor does not answer");
    say("totals", view.updated ? `Below is what it saw at ${moment(view.updated)}.` : error.message);
    document.title = "No contact · Picket";
  }
  reading = false;
  lastReadMs = performance.now();
  readIn(2000 + 3 * view.groups.length);
}

function readIn(waitMs) {
  if (performance.now() + waitMs >= dueMs) return;
  dueMs = performance.now() + waitMs;
  clearTimeout(timer);
  timer = setTimeout(refresh, waitMs);
}

function listen() {
  const soon = () => readIn(Math.max(50, lastReadMs + 200 + view.groups.length - performance.now()));
  stream = Object.assign(new EventSource(api("events")), {onmessage: soon, onerror: soon});
}

function choose(name) {
  $("filter").value = name;
  filter();
}

function filter() {
  const before = view.chosen;
  view.chosen = view.groups.find(group => group.name === $("filter").value)?.name ?? null;
  view.groupLimit = GROUPS_AT_ONCE;
  showGroups();
  if (view.chosen !== before) readIn(0);
}

$("filter").oninput = filter;
$("more-groups").onclick = () => { view.groupLimit += 2 * GROUPS_AT_ONCE; showGroups(); };
$("more-incidents").onclick = () => { view.incidentLimit += 2 * INCIDENTS_AT_ONCE; readIn(0); };
addEventListener("resize", () => document.querySelectorAll(".topology").forEach(drawWires));
// A browser has only a few connections to one host, so a tab in the background gives its stream back.
document.addEventListener("visibilitychange", () => document.hidden ? stream?.close() : readIn(0));
refresh();
