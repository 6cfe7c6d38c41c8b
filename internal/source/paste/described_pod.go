package paste

import (
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func (d *description) pod(s *parsedObject, pod *corev1.Pod) {
	d.podSpec(s, &pod.Spec)
	node, hostIP, _ := strings.Cut(d.top.get("Node"), "/")
	pod.Spec.NodeName = node
	if text := d.top.get("Priority"); text != "" {
		pod.Spec.Priority = ptr.To(number(text))
	}
	pod.Status = corev1.PodStatus{
		Reason: d.top.get("Reason"), Message: strings.Join(d.top["Message"].lines(), " "), PodIP: d.top.get("IP"),
		NominatedNodeName: d.top.get("NominatedNodeName"), StartTime: optional(date(d.top.get("Start Time"))),
	}
	if d.top.has("IP") {
		s.show(snapshot.PodIP)
	}
	pod.Spec.HostNetwork = net.ParseIP(hostIP) != nil && hostIP == pod.Status.PodIP
	for _, key := range []string{"Readiness Gates", "Conditions"} {
		conditions, _ := d.conditions(key)
		for _, c := range conditions {
			if key == "Readiness Gates" {
				pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: corev1.PodConditionType(c.Type)})
			} else {
				podstate.SetCondition(pod, corev1.PodConditionType(c.Type), c.Status == metav1.ConditionTrue)
			}
		}
	}
	for _, c := range d.containers {
		if status, shown := c.status(); shown && c.init {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status)
		} else if shown {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
		}
	}
	d.phase(s, pod)
	markSidecars(pod)
}

func (d *description) phase(s *parsedObject, pod *corev1.Pod) {
	status, started := d.top.get("Status"), len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) > 0
	if setTerminating(pod, status) {
		pod.DeletionGracePeriodSeconds = ptr.To(int64(number(strings.TrimSuffix(phrase.Or(d.top.get("Termination Grace Period"), "30"), "s"))))
		status = ""
	}
	switch phase := corev1.PodPhase(status); {
	case slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodFailed, corev1.PodSucceeded}, phase):
		pod.Status.Phase = phase
	case pod.Status.Reason == "Evicted":
		pod.Status.Phase = corev1.PodFailed
	case started || pod.DeletionTimestamp != nil:
		pod.Status.Phase = corev1.PodRunning
	case len(pod.Status.Conditions) > 0:
		pod.Status.Phase = corev1.PodPending
	default:
		return
	}
	if started || pod.Spec.NodeName != "" || pod.Status.Phase != corev1.PodPending {
		podstate.SetCondition(pod, corev1.PodScheduled, true)
	}
	if kube.PodCondition(pod, corev1.PodReady).Status == "" && started {
		statuses := pod.Status.ContainerStatuses
		s.readyGuessed = !slices.ContainsFunc(d.containers, func(c *describedContainer) bool { return c.has("Ready") })
		podstate.SetCondition(pod, corev1.PodReady, len(statuses) > 0 && !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !c.Ready }))
	}
	// That it is Pending or Running says too little: the rest of its state may follow from its events.
	if started || kube.PodFinished(pod) || pod.DeletionTimestamp != nil || d.top.has("Conditions") || (d.top.has("Node") && !kube.PodScheduled(pod)) {
		s.show(snapshot.Status)
	}
	// describe leaves out an empty list of conditions, which shows only if what follows it is there.
	if d.top.has("Conditions") || (d.top.has("Events") && len(d.events) == 0) || (d.top.has("Containers") && d.top.has("Volumes", "QoS Class") && !d.cut) {
		s.show(snapshot.Conditions)
	}
}

// markSidecars tells sidecars, which describe lists as init containers, by their probes or by what runs beside them.
func markSidecars(pod *corev1.Pod) {
	initialized := kube.PodCondition(pod, corev1.PodInitialized).Status == corev1.ConditionTrue || pod.Status.Phase == corev1.PodRunning
	laterStarted := false
	for _, c := range slices.Backward(kube.Containers(pod)) {
		ongoing := c.Status.State.Running != nil || c.Waiting().Reason == "CrashLoopBackOff"
		if c.Init && (c.ReadinessProbe != nil || c.LivenessProbe != nil || c.StartupProbe != nil || (ongoing && laterStarted) || (ongoing && initialized && c.Status.Ready)) {
			c.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
		}
		laterStarted = laterStarted || c.Status.State.Running != nil || c.LastExit() != nil
	}
}

func (c *describedContainer) status() (corev1.ContainerStatus, bool) {
	status := corev1.ContainerStatus{
		Name: c.name, RestartCount: number(c.get("Restart Count")), State: c.state("State"), LastTerminationState: c.state("Last State"),
	}
	// Where that line is cut, a container that runs after an exit may well be unready.
	status.Ready = c.get("Ready") == "True" || (!c.has("Ready") && status.State.Running != nil && !c.has("Last State"))
	if !c.has("Restart Count") && c.has("Last State") {
		status.RestartCount = kube.UnknownRestarts
	}
	if status.RestartCount > 0 && !status.Ready && status.State.Running != nil && !c.has("Last State") {
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: kube.UnknownExitCode}
	}
	if !c.has("State") && c.has("Last State") {
		status.State = podstate.Waiting("CrashLoopBackOff")
	}
	return status, c.has("State", "Last State")
}

func (c *describedContainer) state(key string) (state corev1.ContainerState) {
	switch f := c.states[key]; c.get(key) {
	case "Running":
		state.Running = &corev1.ContainerStateRunning{StartedAt: date(f.get("Started"))}
	case "Waiting":
		state = podstate.Waiting(f.get("Reason"))
	case "Terminated":
		state.Terminated = &corev1.ContainerStateTerminated{
			Reason: f.get("Reason"), Message: strings.Join(f["Message"].lines(), "\n"), ExitCode: number(f.get("Exit Code")),
			StartedAt: date(f.get("Started")), FinishedAt: date(f.get("Finished")),
		}
		if !f.has("Exit Code") && f.get("Reason") != "Completed" {
			state.Terminated.ExitCode = kube.UnknownExitCode
		}
	}
	return state
}

var (
	tolerationText = pattern(`^([\w./-]*?)(?:=([\w./-]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?(?: ?op=(\w+))?(?: for (\d+)s)?$`)
	spreadLine     = pattern(`^(\S+):(\w+) when max skew (\d+) is exceeded(?: for selector (.*))?`)
)

// podSpec fills in what describe prints of a pod's spec, or of a template's.
func (d *description) podSpec(s *parsedObject, spec *corev1.PodSpec) {
	spec.ServiceAccountName = phrase.Or(d.top.get("Service Account"), d.template.get("Service Account"))
	spec.PriorityClassName = phrase.Or(d.top.get("Priority Class Name"), d.top.get("PriorityClassName"))
	if name := d.top.get("Runtime Class Name"); name != "" {
		spec.RuntimeClassName = &name
	}
	spec.NodeSelector = pairs(d.top["Node-Selectors"].lines())
	for _, text := range d.top["Tolerations"].lines() {
		if m := tolerationText().FindStringSubmatch(text); m != nil {
			t := corev1.Toleration{Key: m[1], Value: m[2], Effect: corev1.TaintEffect(m[3]), Operator: corev1.TolerationOpEqual}
			if t.Value == "" {
				t.Operator = corev1.TolerationOpExists
			}
			spec.Tolerations = append(spec.Tolerations, t)
		}
	}
	for _, text := range d.top["Topology Spread Constraints"].lines() {
		if m := spreadLine().FindStringSubmatch(text); m != nil {
			selector, _ := metav1.ParseToLabelSelector(m[4])
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
				TopologyKey: m[1], WhenUnsatisfiable: corev1.UnsatisfiableConstraintAction(m[2]), MaxSkew: number(m[3]), LabelSelector: selector,
			})
		}
	}
	for _, c := range d.containers {
		if c.init {
			spec.InitContainers = append(spec.InitContainers, c.spec(s))
		} else {
			spec.Containers = append(spec.Containers, c.spec(s))
		}
	}
	for _, v := range d.volumes {
		spec.Volumes = append(spec.Volumes, v.spec())
	}
	if d.top.has("Tolerations") && !d.top.isCut("Tolerations") {
		s.show(snapshot.Tolerations)
	}
	if d.top.has("Volumes") && !d.top.isCut("Volumes") {
		s.show(snapshot.PodVolumes)
	}
	// Environment is printed for every container, after its resources and probes.
	incomplete := func(c *describedContainer) bool {
		return !c.has("Environment") || !c.has("Image") || c.isCut("Restart Count", "Limits", "Requests")
	}
	if len(d.containers) > 0 && !slices.ContainsFunc(d.containers, incomplete) {
		s.show(snapshot.ContainerSpecs)
	}
}

var (
	portText    = pattern(`(\d+)/(TCP|UDP|SCTP)`)
	probeText   = pattern(`^(http-get|tcp-socket|grpc|exec) +(.*?) +delay=(\d+)s timeout=(\d+)s period=(\d+)s #success=(\d+) #failure=(\d+)`)
	probeTarget = pattern(`^(?:(https?)://)?[^:/]*:([\w-]+)(\S*)`)
	keyRef      = pattern(`<set to the key '([^']+)' (in secret|of config map) '([^']+)'> +Optional: (true|false)`)
	mountText   = pattern(`^(/\S*) from (\S+) \((r[ow])(?:,path="([^"]*)")?\)`)
	wholeRef    = pattern(`^(\S+) +(Secret|ConfigMap)\b.* Optional: (true|false)$`)
)

func (c *describedContainer) spec(s *parsedObject) corev1.Container {
	spec := corev1.Container{
		Name: c.name, Image: c.get("Image"),
		LivenessProbe: parseProbe(c.get("Liveness")), ReadinessProbe: parseProbe(c.get("Readiness")), StartupProbe: parseProbe(c.get("Startup")),
		Resources: corev1.ResourceRequirements{Limits: amounts(c.fields["Limits"]), Requests: amounts(c.fields["Requests"])},
	}
	hostPorts := portText().FindAllStringSubmatch(c.get("Host Port")+c.get("Host Ports"), -1)
	for i, m := range portText().FindAllStringSubmatch(c.get("Port")+c.get("Ports"), -1) {
		if spec.Ports = append(spec.Ports, corev1.ContainerPort{ContainerPort: number(m[1]), Protocol: corev1.Protocol(m[2])}); i < len(hostPorts) {
			spec.Ports[i].HostPort = number(hostPorts[i][1])
		}
	}
	for _, text := range c.fields["Mounts"].lines() {
		if m := mountText().FindStringSubmatch(text); m != nil {
			spec.VolumeMounts = append(spec.VolumeMounts, corev1.VolumeMount{MountPath: m[1], Name: m[2], ReadOnly: m[3] == "ro", SubPath: m[4]})
		}
	}
	for _, text := range c.fields["Environment Variables from"].lines() {
		if m := wholeRef().FindStringSubmatch(text); m != nil {
			name, optional := corev1.LocalObjectReference{Name: m[1]}, ptr.To(m[3] == "true")
			from := corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: name, Optional: optional}}
			if m[2] == "Secret" {
				from = corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: name, Optional: optional}}
			}
			spec.EnvFrom = append(spec.EnvFrom, from)
		}
	}
	for _, text := range c.fields["Environment"].lines() {
		name, value, _ := cutField(text)
		if !strings.HasPrefix(value, "<set to") {
			s.environment = append(s.environment, corev1.EnvVar{Name: name, Value: phrase.Or(value, text)})
		} else if m := keyRef().FindStringSubmatch(value); m != nil {
			object, optional := corev1.LocalObjectReference{Name: m[3]}, ptr.To(m[4] == "true")
			from := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: object, Key: m[1], Optional: optional}}
			if m[2] == "in secret" {
				from = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: object, Key: m[1], Optional: optional}}
			}
			spec.Env = append(spec.Env, corev1.EnvVar{Name: name, ValueFrom: from})
		}
	}
	return spec
}

func amounts(f *field) (list corev1.ResourceList) {
	for _, text := range f.lines() {
		name, value, _ := cutField(text)
		setQuantity(&list, name, value)
	}
	return list
}

func parseProbe(text string) *corev1.Probe {
	m := probeText().FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	probe := &corev1.Probe{InitialDelaySeconds: number(m[3]), TimeoutSeconds: number(m[4]), PeriodSeconds: number(m[5]), SuccessThreshold: number(m[6]), FailureThreshold: number(m[7])}
	switch target := probeTarget().FindStringSubmatch(m[2]); {
	case m[1] == "exec":
		probe.Exec = &corev1.ExecAction{Command: []string{phrase.FirstWord(strings.Trim(m[2], "[]"))}}
	case target == nil:
	case m[1] == "http-get":
		probe.HTTPGet = &corev1.HTTPGetAction{Scheme: corev1.URIScheme(strings.ToUpper(target[1])), Port: intstr.Parse(target[2]), Path: target[3]}
	case m[1] == "grpc":
		probe.GRPC = &corev1.GRPCAction{Port: number(target[2])}
	default:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.Parse(target[2])}
	}
	return probe
}

func (v *describedVolume) spec() corev1.Volume {
	volume, f := corev1.Volume{Name: v.name}, fields{}
	for _, entry := range v.entries {
		f.put(entry[0], entry[1])
	}
	optional := ptr.To(f.get("Optional") == "true")
	switch phrase.FirstWord(f.get("Type")) {
	case "PersistentVolumeClaim":
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: f.get("ClaimName")}
	case "EphemeralVolume":
		volume.Ephemeral = &corev1.EphemeralVolumeSource{}
	case "Secret":
		volume.Secret = &corev1.SecretVolumeSource{SecretName: f.get("SecretName"), Optional: optional}
	case "ConfigMap":
		volume.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: f.get("Name")}, Optional: optional}
	case "CSI":
		volume.CSI = &corev1.CSIVolumeSource{Driver: f.get("Driver")}
	case "Projected":
		volume.Projected = &corev1.ProjectedVolumeSource{}
		for i, entry := range v.entries {
			// Older releases print the address of the optional flag, if it is set at all.
			name := corev1.LocalObjectReference{Name: entry[1]}
			optional := ptr.To(i+1 == len(v.entries) || !slices.Contains([]string{"<nil>", "false", ""}, v.entries[i+1][1]))
			switch entry[0] {
			case "SecretName":
				volume.Projected.Sources = append(volume.Projected.Sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: name, Optional: optional}})
			case "ConfigMapName":
				volume.Projected.Sources = append(volume.Projected.Sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: name, Optional: optional}})
			}
		}
	}
	return volume
}
