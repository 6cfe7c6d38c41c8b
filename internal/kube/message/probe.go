package message

import "strings"

// The probes, as they appear in Fact.Kind.
const (
	Liveness  = "liveness"
	Readiness = "readiness"
	Startup   = "startup"
)

const (
	// NotListening is a probe whose connection is refused.
	NotListening Sign = "not listening"
	// WrongRequest is a probe that asks a running program for something that it does not serve. More time would not help.
	WrongRequest Sign = "wrong request"
)

var probeSubjects = newTable(
	row{pattern: `^(?P<kind>Liveness|Readiness|Startup) probe (?:failed|errored)[^:]*:?\s*(?P<detail>.*)`},
)

var probeFailures = newTable(
	row{pattern: `connection refused`,
		sign:  NotListening,
		means: "nothing listens on that port",
		remedy: "point the probe at the port that the program listens on (on all addresses, not only localhost), " +
			"or give it more time to start"},
	row{pattern: `HTTP response to HTTPS client|first record does not look like a TLS`,
		sign:   WrongRequest,
		means:  "the probe uses HTTPS, but the program serves plain HTTP",
		remedy: "set the probe's scheme to HTTP"},
	row{pattern: `malformed HTTP (?:response|status)|transport connection broken`,
		sign:   WrongRequest,
		means:  "the program does not serve HTTP/1 on that port",
		remedy: "use the kind of probe that fits its protocol: grpc, tcpSocket, or scheme HTTPS"},
	row{pattern: `statuscode: 404`,
		sign:   WrongRequest,
		means:  "the path returns 404",
		remedy: "point the probe at a path that the program serves"},
	row{pattern: `statuscode: (?P<key>40[13])`,
		sign:   WrongRequest,
		means:  "the path returns $key",
		remedy: "let the health path answer without credentials"},
	row{pattern: `statuscode: 400`,
		sign:   WrongRequest,
		means:  "the program returns 400, which often means that the port expects TLS",
		remedy: "check the probe's scheme, and any Host header that the program requires"},
	row{pattern: `statuscode: (?P<key>\d+)`,
		means:  "the program returns $key",
		noEdit: true,
		remedy: "read its log to see why it reports a failure; often a service that it depends on is down"},
	row{pattern: `executable file not found|no such file or directory`,
		means:  "the probe's command, or a file that it needs, does not exist",
		remedy: "correct the probe's command"},
	row{pattern: `deadline exceeded|timeout|timed out`,
		sign:   TimedOut,
		means:  "it does not answer in time",
		remedy: "raise the probe's timeoutSeconds, and check whether the container is short of CPU"},
)

// Probe reads an Unhealthy event. Kind is the probe, and Detail what it got.
func Probe(text string) Fact {
	var fact Fact
	probeSubjects.read(normal(text), &fact)
	probeFailures.read(fact.Detail, &fact)
	fact.Kind = strings.ToLower(fact.Kind)
	return fact
}

var probeKills = newTable(
	row{pattern: `Container (?P<container>\S+ )?failed (?P<kind>liveness|startup) probe`},
)

// ProbeKill reads a Killing event. It is true if a probe asked for the kill.
func ProbeKill(text string) (Fact, bool) {
	var fact Fact
	position := probeKills.read(normal(text), &fact)
	fact.Kind = strings.ToLower(fact.Kind)
	return fact, position >= 0
}

var closedGate = lazy(`readiness gate "([^"]+)"`)

// ClosedGates returns the readiness gates that a pod's Ready condition says it waits for.
func ClosedGates(text string) (gates []string) {
	for _, m := range closedGate().FindAllStringSubmatch(text, -1) {
		gates = append(gates, m[1])
	}
	return gates
}
