package message

// Outcomes are how a command ends that did not do what was asked.
const (
	// Unanswered is a read that gave no objects.
	Unanswered Sign = "unanswered"
	// RollingOut is the progress of a rollout, which counts only if nothing follows it.
	RollingOut Sign = "rolling out"
	// Unfinished is a rollout, a wait or a drain that the command gave up on.
	Unfinished Sign = "unfinished"
	// ReleaseFailed is Helm's word that a release is not deployed.
	ReleaseFailed Sign = "release failed"
)

var outcomes = newTable(
	row{pattern: `^error: You must be logged in to the server|^Error from server \(Unauthorized\)`,
		sign:  Unanswered,
		means: "kubectl was not logged in, and could not read those objects"},
	row{pattern: `^Unable to connect to the server|^The connection to the server \S+ was refused|` +
		`^Error from server(?: \((?:Timeout|InternalError|ServiceUnavailable|TooManyRequests)\))?: `,
		sign:  Unanswered,
		means: "the API server did not give kubectl those objects"},

	row{pattern: `Error: (?:UPGRADE|INSTALLATION|ROLLBACK) FAILED: `,
		sign:  ReleaseFailed,
		means: "Helm reports that it failed"},
	row{pattern: `^STATUS: (?P<key>pending-(?:install|upgrade|rollback))$`,
		sign:  ReleaseFailed,
		means: "its status is $key"},

	row{pattern: `\b(?P<kind>deployment) \\?"(?P<name>[^"\\]+)\\?" exceeded its progress deadline`,
		sign:  Unfinished,
		means: "a log says that it exceeded its progress deadline"},
	row{pattern: `\b(?P<kind>ReplicaSet) \\?"(?P<name>[^"\\]+)\\?" has timed out progressing`,
		sign:  Unfinished,
		means: "it has timed out progressing"},
	row{pattern: `^Waiting for (?P<kind>deployment|daemon set) "(?P<name>[^"]+)" rollout to finish|` +
		`^Waiting for (?:\d+ pods to be ready|(?:partitioned roll out|rollout) to finish|statefulset rolling update)|` +
		`Error: Waiting for rollout to finish`,
		sign:  RollingOut,
		means: "the rollout had not finished"},
	row{pattern: `^error: timed out waiting for the condition(?: on (?P<kind>[\w.]+)/(?P<name>\S+))?`,
		sign:  Unfinished,
		means: "the wait timed out"},
	row{pattern: `^error: unable to drain (?P<kind>node) "(?P<name>[^"]+)"`,
		sign:  Unfinished,
		means: "it could not be drained"},
)

// Outcome reads a line in which kubectl, Helm or a deployment tool says that it did not succeed. The line gives no cause.
func Outcome(text string) (Fact, bool) { return outcomes.find(text) }
