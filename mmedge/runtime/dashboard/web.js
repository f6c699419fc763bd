"use strict";
const POLL_INTERVAL_MS = 250;
const getElement = (id) => document.getElementById(id);

// Strings are appended as text nodes, so a name is never parsed as HTML.
function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function renderCamera(camera, index) {
  const grid = getElement("cameras");
  const figure = grid.children[index] ?? grid.appendChild(createElement("figure", createElement("img"), ""));
  const lagMs = Math.round(1000 * camera.lag);
  const statistics = `${camera.fps.toFixed(1)} frames/s, lag ${lagMs} ms, ${camera.dropped} dropped`;
  const state = camera.up ? statistics : camera.problem ? `Down: ${camera.problem}` : "No frames";
  figure.className = camera.up ? "" : "down";
  const caption = createElement("figcaption", createElement("b", camera.name), createElement("span", state));
  figure.lastChild.replaceWith(caption);
  const image = figure.firstChild;
  if (camera.analysed && image.complete && image.dataset.frame != camera.analysed) {
    image.dataset.frame = camera.analysed;
    image.alt = `The latest image from ${camera.name}`;
    image.src = `cameras/${index}.jpg?${camera.analysed}`;
  }
}

function createEventRow(event) {
  const time = event.clock ? new Date(event.clock).toLocaleTimeString() : `${event.time.toFixed(1)} s`;
  const description = event.action ? `${event.action} ${event.event}s` : event.event.replace("_", " ");
  const details = [
    event.score && `score ${event.score.toFixed(2)}`,
    event.duration && `${event.duration.toFixed(1)} s`,
    ...(event.zones ?? []),
    event.reason != "finished" && event.reason,
  ];
  const cells = [time, event.source, description, event.person ?? "", details.filter(Boolean).join(", ")];
  const row = createElement("tr", ...cells.map((cell) => createElement("td", String(cell))));
  row.className = event.event;
  return row;
}

function formatOutputError(output) {
  return `${output.name}: ${output.problem ?? "recovered"}. ${output.waiting} messages queued, ${output.lost} lost.`;
}

async function refreshDashboard() {
  let errors;
  try {
    const status = await (await fetch("status.json")).json();
    status.cameras.forEach(renderCamera);
    getElement("events").replaceChildren(...status.events.map(createEventRow));
    errors = status.outputs.filter((output) => output.problem || output.lost).map(formatOutputError);
  } catch {
    errors = ["mmedge is not responding. The data on this page is stale."];
  }
  getElement("errors").replaceChildren(...errors.map((text) => createElement("p", text)));
}

(async function pollStatus() {
  if (!document.hidden) await refreshDashboard();
  setTimeout(pollStatus, POLL_INTERVAL_MS);
})();
