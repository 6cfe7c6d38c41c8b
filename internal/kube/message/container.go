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
	row{`PostStartHook|lifecycle hook`, cause.ContainerStartFailed, "", "its postStart hook fails", "mend or remove lifecycle.postStart"},
	row{`couldn't find key (?P<key>\S+) in (?P<kind>Secret|ConfigMap) (?P<namespace>[^/\s]+)/(?P<name>[\w.-]*\w)`, cause.ConfigMissing, "", "", ""},
	row{`\b(?P<kind>secret|configmap)s? "(?P<name>[^"]+)" not found`, cause.ConfigMissing, "", "", ""},
	row{`failed to sync (?:secret|configmap) cache|object "[^"]*"/"[^"]*" not registered`, cause.ContainerConfigError, Hiccup, "the kubelet could not get its configuration from the API server", "check the node's connection to the API server"},
	row{`runAsNonRoot and image has non-numeric user \((?P<name>[^)]*)\)`, cause.ContainerConfigError, "", "runAsNonRoot is set and the image's user is a name ($name), which the kubelet cannot check", "set securityContext.runAsUser to the numeric id of $name"},
	row{`runAsNonRoot and image will run as root`, cause.ContainerConfigError, "", "runAsNonRoot is set and the image runs as root", "set securityContext.runAsUser to an id other than 0, or use an image that has its own user"},
	row{`runAsUser breaks non-root policy`, cause.ContainerConfigError, "", "runAsNonRoot is set and runAsUser is 0", "set securityContext.runAsUser to an id other than 0"},
	row{`services have not yet been read at least once`, cause.ContainerConfigError, Hiccup, "the kubelet has not yet listed the cluster's Services", "check the node's connection to the API server"},
	row{`environment variable key "(?P<key>[^"]+)" not found in file`, cause.ContainerConfigError, "", "the file that a fileKeyRef names has no key $key", "have the init container write that key, or correct the fileKeyRef"},
	row{`couldn't parse env file`, cause.ContainerConfigError, "", "the file that a fileKeyRef names is missing or malformed", "check the path in the fileKeyRef, and what the init container writes there"},
	row{`requested recursive read-only mode, but it is not supported`, cause.ContainerConfigError, "", "the node's runtime cannot make a mount read-only recursively", "set recursiveReadOnly: IfPossible, or run on nodes whose runtime supports it"},
	row{`subPath`, cause.ContainerConfigError, "", "a volumeMount's subPath cannot be prepared", "correct the subPath, or what the volume holds at that path"},

	row{`container init was OOM-killed|memory limit too low|unable to set memory limit|Minimum memory limit allowed|memory limit \d+ too low`, cause.OOMKilled, "", "its memory limit is too small for it to start", ""},
	row{`exec format error|container operating system does not match the host`, cause.PlatformMismatch, "", "the program is built for another architecture or OS", "publish the image for the node's platform, or select nodes of the platform that it has"},
	row{`exec: "(?P<name>[^"]* [^"]*)": (?:executable file not found|stat)`, cause.ContainerStartFailed, "", "its command is one string with spaces in it, and no program has that name", "split the command into a list, or run it through sh -c"},
	row{"exec: \"(?P<name>[^\"]*)\": (?:executable file not found|stat [^:]*: no such file)|executable file `(?P<key>[^`]*)` not found", cause.ContainerStartFailed, NoProgram, "the image has no program \"$name$key\"", "correct the container's command, or add \"$name$key\" to the image"},
	row{`exec: "(?P<name>[^"]*)": (?:permission denied|is a directory)`, cause.ContainerStartFailed, "", "$name is not executable", "make $name executable in the image (defaultMode: 0755 if it comes from a ConfigMap)"},
	row{`no command specified`, cause.ContainerStartFailed, "", "neither the image nor the container has a command", "set the container's command"},
	row{`error mounting .*not a directory|mount a directory onto a file`, cause.ContainerStartFailed, "", "a volumeMount puts a directory on a file, or the reverse", "check that the mount's subPath names a key or file that exists"},
	row{`error mounting .*read-only file system`, cause.ContainerStartFailed, "", "a volumeMount lies inside a read-only mount", "move the mount point"},
	row{`unable to find (?:user|group)|no users found`, cause.ContainerStartFailed, "", "the image has no such user", "use a numeric user"},
	row{`nvidia-container-cli|unresolvable CDI devices`, cause.ContainerStartFailed, OnTheNode, "the node cannot hand its devices to the container", "check the device driver and the container toolkit on the node"},
	row{`failed to reserve container name|name is reserved|is already in use by container|context deadline exceeded`, cause.ContainerStartFailed, Hiccup, "the runtime is too slow to create it", "check the node's disk and the runtime's log"},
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

// lastWords are what the runtime writes to a container's log when the program itself never ran.
var lastWords = newTable(
	row{`^(?:\S+ )?(?:exec |standard_init_linux\.go:\d+: exec user process|\{"msg":"exec container process).*exec format error`, cause.PlatformMismatch, "",
		"the program is built for another architecture", "publish the image for the node's platform, or select nodes of the platform that it has; if the program is a script, give it a #! line"},
	row{`^(?:exec (?P<name>\S+): |standard_init_linux\.go:\d+: exec user process caused:? "?)no such file or directory`, cause.ContainerStartFailed, "",
		"the program's interpreter or dynamic loader is not in the image", "look for Windows line ends after a script's #!, or a glibc binary in a musl or scratch image"},
	row{`^(?:exec (?P<name>\S+): |standard_init_linux\.go:\d+: exec user process caused:? "?)(?:permission denied|operation not permitted)`, cause.ContainerStartFailed, "",
		"the program may not be executed", "make it executable for the container's user, and grant any capability that its file demands"},
)

// StartFailureInLog reads the end of a container's log. It is true if the log shows that the program never ran.
func StartFailureInLog(lines []string) (Fact, bool) {
	if len(lines) == 0 {
		return Fact{}, false
	}
	fact := Fact{Detail: strings.TrimSpace(lines[len(lines)-1])}
	position := lastWords.read(fact.Detail, &fact)
	return fact, position >= 0
}

var complaint = lazy(`\b(?:fatal|panic|error|exception|traceback|denied|refused|cannot|can't|unable|failed|not found|no such|invalid|emerg)\b|\w(?:Error|Exception)\b`)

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
