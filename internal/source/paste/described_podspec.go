package paste

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var (
	tolerationText = pattern(`^([\w./-]*?)(?:=([\w./-]*))?(?::(NoSchedule|PreferNoSchedule|NoExecute))?(?: ?op=(\w+))?(?: for (\d+)s)?$`)
	spreadLine     = pattern(`^(\S+):(\w+) when max skew (\d+) is exceeded(?: for selector (.*))?`)
)

// podSpec fills in what describe prints of a pod's spec, or of a template's.
func (d *description) podSpec(s *parsedObject, spec *corev1.PodSpec) {
	spec.ServiceAccountName = cmp.Or(d.top.get("Service Account"), d.template.get("Service Account"))
	spec.PriorityClassName = cmp.Or(d.top.get("Priority Class Name"), d.top.get("PriorityClassName"))
	spec.RuntimeClassName = unlessEmpty[string](d.top.get("Runtime Class Name"))
	spec.NodeSelector = pairs(d.top["Node-Selectors"].lines())
	spec.Tolerations = d.tolerations()
	spec.TopologySpreadConstraints = d.spreadConstraints()
	for _, c := range d.containers {
		if c.init {
			spec.InitContainers = append(spec.InitContainers, c.spec())
		} else {
			spec.Containers = append(spec.Containers, c.spec())
		}
		s.environment = append(s.environment, c.literalEnv()...)
	}
	for _, v := range d.volumes {
		spec.Volumes = append(spec.Volumes, v.spec())
	}
	s.showIf(d.top.isWhole("Tolerations"), snapshot.Tolerations)
	s.showIf(d.top.isWhole("Volumes"), snapshot.PodVolumes)
	s.showIf(len(d.containers) > 0 && !slices.ContainsFunc(d.containers, (*describedContainer).isIncomplete), snapshot.ContainerSpecs)
}

// isIncomplete goes by Environment, which is printed for every container, after its resources and probes.
func (c *describedContainer) isIncomplete() bool {
	return !c.has("Environment") || !c.has("Image") || c.isCut("Restart Count", "Limits", "Requests")
}

func (d *description) tolerations() (all []corev1.Toleration) {
	for _, m := range d.top["Tolerations"].matches(tolerationText) {
		t := corev1.Toleration{Key: m[1], Value: m[2], Effect: corev1.TaintEffect(m[3]), Operator: corev1.TolerationOpEqual}
		if t.Value == "" {
			t.Operator = corev1.TolerationOpExists
		}
		all = append(all, t)
	}
	return all
}

func (d *description) spreadConstraints() (all []corev1.TopologySpreadConstraint) {
	for _, m := range d.top["Topology Spread Constraints"].matches(spreadLine) {
		selector, _ := metav1.ParseToLabelSelector(m[4])
		all = append(all, corev1.TopologySpreadConstraint{
			TopologyKey: m[1], WhenUnsatisfiable: corev1.UnsatisfiableConstraintAction(m[2]), MaxSkew: number(m[3]), LabelSelector: selector,
		})
	}
	return all
}

var (
	portText    = pattern(`(\d+)/(TCP|UDP|SCTP)`)
	probeText   = pattern(`^(http-get|tcp-socket|grpc|exec) +(.*?) +delay=(\d+)s timeout=(\d+)s period=(\d+)s #success=(\d+) #failure=(\d+)`)
	probeTarget = pattern(`^(?:(https?)://)?[^:/]*:([\w-]+)(\S*)`)
	keyRef      = pattern(`^([^:]+): +<set to the key '([^']+)' (in secret|of config map) '([^']+)'> +Optional: (true|false)`)
	mountText   = pattern(`^(/\S*) from (\S+) \((r[ow])(?:,path="([^"]*)")?\)`)
	wholeRef    = pattern(`^(\S+) +(Secret|ConfigMap)\b.* Optional: (true|false)$`)
)

func (c *describedContainer) spec() corev1.Container {
	return corev1.Container{
		Name:           c.name,
		Image:          c.get("Image"),
		Ports:          c.ports(),
		Env:            c.envReferences(),
		EnvFrom:        c.envFrom(),
		Resources:      corev1.ResourceRequirements{Limits: amounts(c.fields["Limits"]), Requests: amounts(c.fields["Requests"])},
		VolumeMounts:   c.mounts(),
		LivenessProbe:  parseProbe(c.get("Liveness")),
		ReadinessProbe: parseProbe(c.get("Readiness")),
		StartupProbe:   parseProbe(c.get("Startup")),
	}
}

func (c *describedContainer) ports() (all []corev1.ContainerPort) {
	hostPorts := portText().FindAllStringSubmatch(c.get("Host Port")+c.get("Host Ports"), -1)
	for i, m := range portText().FindAllStringSubmatch(c.get("Port")+c.get("Ports"), -1) {
		port := corev1.ContainerPort{ContainerPort: number(m[1]), Protocol: corev1.Protocol(m[2])}
		if i < len(hostPorts) {
			port.HostPort = number(hostPorts[i][1])
		}
		all = append(all, port)
	}
	return all
}

func (c *describedContainer) mounts() (all []corev1.VolumeMount) {
	for _, m := range c.fields["Mounts"].matches(mountText) {
		all = append(all, corev1.VolumeMount{MountPath: m[1], Name: m[2], ReadOnly: m[3] == "ro", SubPath: m[4]})
	}
	return all
}

func (c *describedContainer) envFrom() (all []corev1.EnvFromSource) {
	for _, m := range c.fields["Environment Variables from"].matches(wholeRef) {
		object := corev1.LocalObjectReference{Name: m[1]}
		var from corev1.EnvFromSource
		if m[2] == "Secret" {
			from.SecretRef = &corev1.SecretEnvSource{LocalObjectReference: object, Optional: new(m[3] == "true")}
		} else {
			from.ConfigMapRef = &corev1.ConfigMapEnvSource{LocalObjectReference: object, Optional: new(m[3] == "true")}
		}
		all = append(all, from)
	}
	return all
}

func (c *describedContainer) envReferences() (all []corev1.EnvVar) {
	for _, m := range c.fields["Environment"].matches(keyRef) {
		object := corev1.LocalObjectReference{Name: m[4]}
		from := &corev1.EnvVarSource{}
		if m[3] == "in secret" {
			from.SecretKeyRef = &corev1.SecretKeySelector{LocalObjectReference: object, Key: m[2], Optional: new(m[5] == "true")}
		} else {
			from.ConfigMapKeyRef = &corev1.ConfigMapKeySelector{LocalObjectReference: object, Key: m[2], Optional: new(m[5] == "true")}
		}
		all = append(all, corev1.EnvVar{Name: m[1], ValueFrom: from})
	}
	return all
}

// literalEnv returns the values that are to be masked. A further line of a value has no name.
func (c *describedContainer) literalEnv() (all []corev1.EnvVar) {
	for _, text := range c.fields["Environment"].lines() {
		if name, value, _ := cutField(text); !strings.HasPrefix(value, "<set to") {
			all = append(all, corev1.EnvVar{Name: name, Value: cmp.Or(value, text)})
		}
	}
	return all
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
	probe := &corev1.Probe{
		InitialDelaySeconds: number(m[3]),
		TimeoutSeconds:      number(m[4]),
		PeriodSeconds:       number(m[5]),
		SuccessThreshold:    number(m[6]),
		FailureThreshold:    number(m[7]),
	}
	switch target := probeTarget().FindStringSubmatch(m[2]); {
	case m[1] == "exec":
		probe.Exec = &corev1.ExecAction{Command: []string{phrase.FirstWord(strings.Trim(m[2], "[]"))}}
	case target == nil:
	case m[1] == "http-get":
		probe.HTTPGet = &corev1.HTTPGetAction{
			Scheme: corev1.URIScheme(strings.ToUpper(target[1])), Port: intstr.Parse(target[2]), Path: target[3],
		}
	case m[1] == "grpc":
		probe.GRPC = &corev1.GRPCAction{Port: number(target[2])}
	default:
		probe.TCPSocket = &corev1.TCPSocketAction{Port: intstr.Parse(target[2])}
	}
	return probe
}

func (v *describedVolume) spec() corev1.Volume {
	volume := corev1.Volume{Name: v.name}
	f := fields{}
	for _, entry := range v.entries {
		f.put(entry.key, entry.value)
	}
	optional := new(f.get("Optional") == "true")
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
		volume.Projected = &corev1.ProjectedVolumeSource{Sources: v.projections()}
	}
	return volume
}

func (v *describedVolume) projections() (all []corev1.VolumeProjection) {
	for i, entry := range v.entries {
		name := corev1.LocalObjectReference{Name: entry.value}
		// The flag follows the name. Older releases print its address, if it is set at all.
		required := i+1 < len(v.entries) && slices.Contains([]string{"<nil>", "false", ""}, v.entries[i+1].value)
		switch entry.key {
		case "SecretName":
			secret := &corev1.SecretProjection{LocalObjectReference: name, Optional: new(!required)}
			all = append(all, corev1.VolumeProjection{Secret: secret})
		case "ConfigMapName":
			configMap := &corev1.ConfigMapProjection{LocalObjectReference: name, Optional: new(!required)}
			all = append(all, corev1.VolumeProjection{ConfigMap: configMap})
		}
	}
	return all
}
