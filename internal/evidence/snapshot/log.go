package snapshot

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// LogLines is how many of a container's last lines are kept.
const LogLines = 20

type logKey struct {
	pod       key
	container string
	previous  bool
}

// Log is the end of a container's output, masked for credentials.
type Log struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// Previous is true if it is from the run before the present one.
	Previous bool     `json:"previous,omitempty"`
	Lines    []string `json:"lines"`
	// Origin is a file and line, if the log was not read from a cluster.
	Origin string `json:"-"`
}

// Append adds a line, and forgets those that will not be kept.
func (l *Log) Append(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	l.Lines = append(l.Lines, line)
	if len(l.Lines) > LogLines {
		l.Lines = l.Lines[1:]
	}
}

// Source names the log for evidence.
func (l Log) Source() string {
	if l.Origin != "" {
		return l.Origin
	}
	return "Log of " + l.Pod + "/" + l.Container
}

// Log returns the container's log, from the run before the present one if
// previous is set. A container that is not running has only one log to give,
// which sources file under either run.
func (s *Snapshot) Log(pod *corev1.Pod, container kube.Container, previous bool) (Log, bool) {
	log, found := s.logs[logKey{keyOf(pod), container.Name, previous}]
	if !found && container.Status.State.Running == nil {
		log, found = s.logs[logKey{keyOf(pod), container.Name, !previous}]
	}
	return log, found && len(log.Lines) > 0
}

// WithoutLogs returns the snapshot without what containers have written. That includes their termination messages,
// which under terminationMessagePolicy FallbackToLogsOnError are the end of the log.
func (s *Snapshot) WithoutLogs() *Snapshot {
	var changed Overlay
	for _, pod := range s.Pods.All() {
		if len(ownMessages(pod)) == 0 {
			continue
		}
		pod = Copy(pod)
		for _, terminated := range ownMessages(pod) {
			terminated.Message = ""
		}
		changed.Put = append(changed.Put, pod)
	}
	next := s.With(changed)
	next.logs = nil
	return next
}

// ownMessages returns the states of a pod's containers whose message is the container's own.
func ownMessages(pod *corev1.Pod) (states []*corev1.ContainerStateTerminated) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
	for _, status := range statuses {
		for _, terminated := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if terminated != nil && terminated.Message != "" && quotesProgram(terminated) {
				states = append(states, terminated)
			}
		}
	}
	return states
}
