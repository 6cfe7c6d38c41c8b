package message

import (
	"slices"
	"strings"

	"github.com/whystuck/whystuck/internal/api/cause"
)

// NoProgram is a command that names no file in the container.
const NoProgram Sign = "no program"

var containerErrors = newTable(
	// This comes first, since a hook's own output may read like any of the others.
	row{pattern: `PostStartHook|lifecycle hook`,
		cause:  cause.ContainerStartFailed,
		means:  "its postStart hook fails",
		remedy: "fix or remove lifecycle.postStart"},
	row{pattern: `couldn't find key (?P<key>\S+) in (?P<kind>Secret|ConfigMap) (?P<namespace>[^/\s]+)/(?P<name>[\w.-]*\w)`,
		cause: cause.ConfigMissing},
	row{pattern: `\b(?P<kind>secret|configmap)s? "(?P<name>[^"]+)" not found`, cause: cause.ConfigMissing},
	row{pattern: `failed to sync (?:secret|configmap) cache|object "[^"]*"/"[^"]*" not registered`,
		cause: cause.ContainerConfigError, sign: Hiccup,
		means:  "the kubelet could not get its configuration from the API server",
		remedy: "check the node's connection to the API server"},
	row{pattern: `runAsNonRoot and image has non-numeric user \((?P<name>[^)]*)\)`,
		cause:  cause.ContainerConfigError,
		means:  "runAsNonRoot is set and the image's user is a name ($name), which the kubelet cannot check",
		remedy: "set securityContext.runAsUser to the numeric id of $name"},
	row{pattern: `runAsNonRoot and image will run as root`,
		cause:  cause.ContainerConfigError,
		means:  "runAsNonRoot is set and the image runs as root",
		remedy: "set securityContext.runAsUser to an id other than 0, or use an image that has its own user"},
	row{pattern: `runAsUser breaks non-root policy`,
		cause:  cause.ContainerConfigError,
		means:  "runAsNonRoot is set and runAsUser is 0",
		remedy: "set securityContext.runAsUser to an id other than 0"},
	row{pattern: `services have not yet been read at least once`,
		cause: cause.ContainerConfigError, sign: Hiccup,
		means:  "the kubelet has not yet listed the cluster's Services",
		remedy: "check the node's connection to the API server"},
	row{pattern: `environment variable key "(?P<key>[^"]+)" not found in file`,
		cause:  cause.ContainerConfigError,
		means:  "the file that a fileKeyRef names has no key $key",
		remedy: "have the init container write that key, or correct the fileKeyRef"},
	row{pattern: `couldn't parse env file`,
		cause:  cause.ContainerConfigError,
		means:  "the file that a fileKeyRef names is missing or malformed",
		remedy: "check the path in the fileKeyRef, and what the init container writes there"},
	row{pattern: `requested recursive read-only mode, but it is not supported`,
		cause:  cause.ContainerConfigError,
		means:  "the node's runtime cannot make a mount read-only recursively",
		remedy: "set recursiveReadOnly: IfPossible, or run on nodes whose runtime supports it"},
	row{pattern: `subPath`,
		cause:  cause.ContainerConfigError,
		means:  "a volumeMount's subPath cannot be prepared",
		remedy: "correct the subPath, or what the volume holds at that path"},

	row{pattern: `container init was OOM-killed|memory limit too low|unable to set memory limit|Minimum memory limit allowed|` +
		`memory limit \d+ too low`,
		cause: cause.OOMKilled,
		means: "its memory limit is too low for it to start"},
	row{pattern: `exec format error|container operating system does not match the host`,
		cause:  cause.PlatformMismatch,
		means:  "the program is built for another architecture or OS",
		noEdit: true,
		remedy: "publish the image for the node's platform, or select nodes whose platform the image supports"},
	row{pattern: `exec: "(?P<name>[^"]* [^"]*)": (?:executable file not found|stat)`,
		cause:  cause.ContainerStartFailed,
		means:  "its command is one string with spaces in it, and no program has that name",
		remedy: "split the command into a list, or run it through sh -c"},
	row{pattern: "exec: \"(?P<name>[^\"]*)\": (?:executable file not found|stat [^:]*: no such file)|executable file `(?P<key>[^`]*)` " +
		"not found",
		cause: cause.ContainerStartFailed, sign: NoProgram,
		means:  "the image has no program \"$name$key\"",
		remedy: "correct the container's command, or add \"$name$key\" to the image"},
	row{pattern: `exec: "(?P<name>[^"]*)": (?:permission denied|is a directory)`,
		cause:  cause.ContainerStartFailed,
		means:  "$name is not executable",
		noEdit: true,
		remedy: "make $name executable in the image (defaultMode: 0755 if it comes from a ConfigMap)"},
	row{pattern: `no command specified`,
		cause:  cause.ContainerStartFailed,
		means:  "neither the image nor the container has a command",
		remedy: "set the container's command"},
	row{pattern: `error mounting .*not a directory|mount a directory onto a file`,
		cause:  cause.ContainerStartFailed,
		means:  "a volumeMount puts a directory on a file, or the reverse",
		remedy: "check that the mount's subPath names a key or file that exists"},
	row{pattern: `error mounting .*read-only file system`,
		cause:  cause.ContainerStartFailed,
		means:  "a volumeMount is inside a read-only mount",
		remedy: "move the mount point"},
	row{pattern: `unable to find (?:user|group)|no users found`,
		cause:  cause.ContainerStartFailed,
		means:  "the image has no such user",
		remedy: "use a numeric user"},
	row{pattern: `nvidia-container-cli|unresolvable CDI devices`,
		cause: cause.ContainerStartFailed, sign: OnTheNode,
		means:  "the node cannot give its devices to the container",
		remedy: "check the device driver and the container toolkit on the node"},
	row{pattern: `failed to reserve container name|name is reserved|is already in use by container|context deadline exceeded`,
		cause: cause.ContainerStartFailed, sign: Hiccup,
		means:  "the runtime is too slow to create it",
		remedy: "check the node's disk and the runtime's log"},
)

// ContainerError reads why a container could not be configured, created or
// started. What it does not know has the cause otherwise.
func ContainerError(text string, otherwise cause.Code) Fact {
	fact := classify(text, nil, containerErrors, otherwise)
	if fact.Cause == cause.ConfigMissing {
		fact.Kind = configKind(fact.Kind)
	}
	return fact
}

// execFailures are what the runtime writes to a container's log when the program itself never ran.
var execFailures = newTable(
	row{pattern: `^(?:\S+ )?(?:exec |standard_init_linux\.go:\d+: exec user process|\{"msg":"exec container process).*exec format error`,
		cause:  cause.PlatformMismatch,
		means:  "the program is built for another architecture",
		noEdit: true,
		remedy: "publish the image for the node's platform, or select nodes whose platform the image supports; " +
			"if the program is a script, give it a #! line"},
	row{pattern: `^(?:exec (?P<name>\S+): |standard_init_linux\.go:\d+: exec user process caused:? "?)no such file or directory`,
		cause:  cause.ContainerStartFailed,
		means:  "the program's interpreter or dynamic loader is not in the image",
		noEdit: true,
		remedy: "look for Windows line endings after a script's #!, or a glibc binary in a musl or scratch image"},
	row{pattern: `^(?:exec (?P<name>\S+): |standard_init_linux\.go:\d+: exec user process caused:? "?)(?:permission denied|` +
		`operation not permitted)`,
		cause:  cause.ContainerStartFailed,
		means:  "the container is not allowed to execute the program",
		noEdit: true,
		remedy: "make it executable for the container's user, and grant any capability that the file requires"},
)

// StartFailureInLog reads the end of a container's log. It is true if the log shows that the program never ran.
func StartFailureInLog(lines []string) (Fact, bool) {
	if len(lines) == 0 {
		return Fact{}, false
	}
	fact := Fact{Detail: strings.TrimSpace(lines[len(lines)-1])}
	position := execFailures.read(fact.Detail, &fact)
	return fact, position >= 0
}

var complaint = lazy(`\b(?:fatal|panic|error|exception|traceback|denied|refused|cannot|can't|unable|failed|` +
	`not found|no such|invalid|emerg)\b|\w(?:Error|Exception)\b`)

// Complains is true of a line that has a word for a failure.
func Complains(line string) bool { return complaint().MatchString(line) }

// Complaint picks the log line that most likely says why a program stopped.
func Complaint(lines []string) string {
	for _, line := range slices.Backward(lines) {
		// The frames of a stack trace are indented.
		if !strings.HasPrefix(line, " ") && complaint().MatchString(line) {
			return line
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.TrimSpace(lines[len(lines)-1])
}

var program = lazy("exec: \"([^\"]+)\"|executable file `([^`]+)`")

// Program returns the command that a runtime says it could not start.
func Program(text string) string {
	if m := program().FindStringSubmatch(normal(text)); m != nil {
		return m[1] + m[2]
	}
	return ""
}

var helper = lazy(`proxy|envoy|sidecar|agent|linkerd|fluent|exporter|daprd`)

// Helper is true of a container whose name says that it only serves the others, and so never ends by itself.
func Helper(container string) bool { return helper().MatchString(container) }
