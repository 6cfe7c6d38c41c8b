package message

import "strings"

// The probes, as they appear in Fact.Kind.
const (
	Liveness  = "liveness"
	Readiness = "readiness"
	Startup   = "startup"
)

// NotListening is a probe whose connection is refused.
const NotListening Sign = "not listening"

var probeSubjects = newTable(
	row{pattern: `^(?P<kind>Liveness|Readiness|Startup) probe (?:failed|errored)[^:]*:?\s*(?P<detail>.*)`},
)

var probeFailures = newTable(
	row{`connection refused`, "", NotListening, "nothing listens on that port", "point the probe at the port that the program listens on (on all addresses, not only localhost), or give it longer to start"},
	row{`HTTP response to HTTPS client|first record does not look like a TLS`, "", "", "the probe speaks HTTPS and the program HTTP", "set the probe's scheme to HTTP"},
	row{`malformed HTTP (?:response|status)|transport connection broken`, "", "", "the program does not speak HTTP/1 on that port", "use the kind of probe that fits its protocol: grpc, tcpSocket, or scheme HTTPS"},
	row{`statuscode: 404`, "", "", "the path answers 404", "point the probe at a path that the program serves"},
	row{`statuscode: (?P<key>40[13])`, "", "", "the path answers $key", "let the health path answer without credentials"},
	row{`statuscode: 400`, "", "", "the program answers 400, as a port that expects TLS does to plain HTTP", "check the probe's scheme, and any Host header that the program demands"},
	row{`statuscode: (?P<key>\d+)`, "", "", "the program answers $key", "read its log for what it is missing; often it is another service"},
	row{`executable file not found|no such file or directory`, "", "", "the probe's command, or a file that it needs, is not there", "correct the probe's command"},
	row{`deadline exceeded|timeout|timed out`, "", TimedOut, "it does not answer in time", "raise the probe's timeoutSeconds, and check whether the container is short of CPU"},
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
