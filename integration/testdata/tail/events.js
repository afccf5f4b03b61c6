// Prints what an EventSource gets from the URL in the argument, a line for each event.
const { EventSource } = require("eventsource");

const source = new EventSource(process.argv[2]);
source.onmessage = (event) => console.log(event.data);
for (const name of ["start", "stop"]) {
  source.addEventListener(name, (event) => console.error(name, event.data));
}
source.onerror = (event) => {
  if (source.readyState === EventSource.CLOSED) console.error("closed", event.code);
};
