package paste

import (
	"cmp"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

func (d *description) pod(s *parsedObject, pod *corev1.Pod) {
	d.podSpec(s, &pod.Spec)
	pod.Status = corev1.PodStatus{
		Reason:            d.top.get("Reason"),
		Message:           strings.Join(d.top["Message"].lines(), " "),
		PodIP:             d.top.get("IP"),
		NominatedNodeName: d.top.get("NominatedNodeName"),
		StartTime:         optional(date(d.top.get("Start Time"))),
	}
	s.showIf(d.top.has("IP"), snapshot.PodIP)
	node, hostIP, _ := strings.Cut(d.top.get("Node"), "/")
	pod.Spec.NodeName = node
	pod.Spec.HostNetwork = net.ParseIP(hostIP) != nil && hostIP == pod.Status.PodIP
	pod.Spec.Priority = optionalNumber(d.top.get("Priority"))
	d.podConditions(pod)
	d.containerStatuses(pod)
	if setTerminating(pod, d.top.get("Status")) {
		grace := cmp.Or(d.top.get("Termination Grace Period"), "30s")
		pod.DeletionGracePeriodSeconds = new(int64(number(strings.TrimSuffix(grace, "s"))))
	}

	pod.Status.Phase = describedPhase(pod, d.top.get("Status"))
	if pod.Status.Phase == "" {
		return
	}
	d.addImpliedConditions(s, pod)
	s.showIf(d.showsPodState(pod), snapshot.Status)
	s.showIf(d.showsPodConditions(), snapshot.Conditions)
}

func (d *description) podConditions(pod *corev1.Pod) {
	gates, _ := d.conditions("Readiness Gates")
	for _, gate := range gates {
		pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: corev1.PodConditionType(gate.Type)})
	}
	conditions, _ := d.conditions("Conditions")
	for _, c := range conditions {
		podstate.SetCondition(pod, corev1.PodConditionType(c.Type), c.Status == metav1.ConditionTrue)
	}
}

func (d *description) containerStatuses(pod *corev1.Pod) {
	for _, c := range d.containers {
		if !c.has("State", "Last State") {
			continue
		}
		if c.init {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, c.status())
		} else {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, c.status())
		}
	}
}

// showsPodState is false if it says only Pending or Running. The rest of the state may then follow from the events.
func (d *description) showsPodState(pod *corev1.Pod) bool {
	isEnding := kube.PodFinished(pod) || pod.DeletionTimestamp != nil
	hasNoNode := d.top.has("Node") && !kube.PodScheduled(pod)
	return hasContainerStatuses(pod) || isEnding || hasNoNode || d.top.has("Conditions")
}

// showsPodConditions allows for describe leaving out an empty list, which shows only if what follows that is there.
func (d *description) showsPodConditions() bool {
	hasNoEvents := d.top.has("Events") && len(d.events) == 0
	showsBothSides := d.top.has("Containers") && d.top.has("Volumes", "QoS Class") && !d.cut
	return d.top.has("Conditions") || hasNoEvents || showsBothSides
}

func (c *describedContainer) status() corev1.ContainerStatus {
	status := corev1.ContainerStatus{
		Name:                 c.name,
		Ready:                c.get("Ready") == "True",
		RestartCount:         number(c.get("Restart Count")),
		State:                c.state("State"),
		LastTerminationState: c.state("Last State"),
	}
	// Where that line is cut, a container that runs after an exit may well be unready.
	if !c.has("Ready") {
		status.Ready = status.State.Running != nil && !c.has("Last State")
	}
	if !c.has("Restart Count") && c.has("Last State") {
		status.RestartCount = kube.UnknownRestarts
	}
	return status
}

func (c *describedContainer) state(key string) (state corev1.ContainerState) {
	details := c.states[key]
	switch c.get(key) {
	case "Running":
		state.Running = &corev1.ContainerStateRunning{StartedAt: date(details.get("Started"))}
	case "Waiting":
		state = podstate.Waiting(details.get("Reason"))
	case "Terminated":
		state.Terminated = &corev1.ContainerStateTerminated{
			Reason:     details.get("Reason"),
			Message:    strings.Join(details["Message"].lines(), "\n"),
			ExitCode:   number(details.get("Exit Code")),
			StartedAt:  date(details.get("Started")),
			FinishedAt: date(details.get("Finished")),
		}
		if !details.has("Exit Code") && details.get("Reason") != "Completed" {
			state.Terminated.ExitCode = kube.UnknownExitCode
		}
	}
	return state
}
