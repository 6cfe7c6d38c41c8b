package message

// Answers are what kubectl prints in place of objects.
const (
	NoResources Sign = "no resources"
	NotFound    Sign = "not found"
	Forbidden   Sign = "forbidden"
	// NotStarted is `kubectl logs` on a container that waits. Key is the reason.
	NotStarted Sign = "not started"
	// RolledOut and RolloutStalled are how `kubectl rollout status` ends.
	RolledOut      Sign = "rolled out"
	RolloutStalled Sign = "rollout stalled"
	// Finished is how a DaemonSet's or a StatefulSet's rollout ends well.
	Finished Sign = "finished"
	// Chatter is a line of kubectl's own that says nothing about the cluster.
	Chatter Sign = "chatter"
)

var answers = newTable(
	row{pattern: `^No resources found(?: in (?P<namespace>[a-z0-9-]+) namespace)?`, sign: NoResources},
	row{pattern: `^Error from server \(NotFound\): (?P<kind>[a-z.0-9]+) "(?P<name>[^"]+)" not found`, sign: NotFound},
	row{pattern: `^Error from server \(Forbidden\): .*cannot (?:list|get) resource "(?P<kind>[\w/]+)"`,
		sign:  Forbidden,
		means: "kubectl was not allowed to read those objects (Forbidden)"},
	row{pattern: `container "(?P<container>[^"]+)" in pod "(?P<name>[^"]+)" is waiting to start: (?P<key>.*\w)`, sign: NotStarted},
	row{pattern: `^deployment "(?P<name>[^"]+)" successfully rolled out`, sign: RolledOut},
	row{pattern: `^(?:daemon set "[^"]+" successfully rolled out|(?:partitioned roll out|statefulset rolling update) complete)`,
		sign: Finished},
	row{pattern: `\bdeployment "(?P<name>[^"]+)" exceeded its progress deadline`, sign: RolloutStalled},
	row{pattern: `^(?:Found \d+ pods, using|Defaulted container "|Defaulting container name|` +
		`error: a container name must be|unable to retrieve container logs|Error from server \(BadRequest\): (?:previous|` +
		`a container)|\^C$)`,
		sign: Chatter},
)

// Answer reads a line that kubectl printed in place of what was asked for.
func Answer(text string) (Fact, bool) {
	return answers.find(text)
}
