package search

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psaapi "k8s.io/pod-security-admission/api"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// hardening is one change that a Pod Security level may require.
type hardening struct {
	description string
	// removes is true if it takes away something that the author asked for.
	removes bool
	apply   func(*corev1.PodSpec)
}

var hardenings = []hardening{
	{"no privileged container", true, dropPrivileged},
	{"no host namespaces", true, dropHostNamespaces},
	{"no host port", true, dropHostPorts},
	{"no added capability but NET_BIND_SERVICE", true, dropAddedCapabilities},
	{"allowPrivilegeEscalation: false", false, forbidPrivilegeEscalation},
	{"all capabilities dropped", false, dropAllCapabilities},
	{"the RuntimeDefault seccomp profile", false, useDefaultSeccomp},
	{"a non-root user (use the image's own user ID, if it has one)", false, runAsNonRoot},
}

func (p *proposer) forPodSecurity() []candidate {
	namespace := p.world.Namespaces.Get("", p.Workload.Namespace)
	level := admit.Enforced(namespace)
	return append(p.harden(level), p.lowerPodSecurity(namespace, level))
}

// harden applies each hardening that makes a difference to the level's violations, if together they leave none.
func (p *proposer) harden(level psaapi.LevelVersion) []candidate {
	pod := &corev1.Pod{ObjectMeta: p.Pod.ObjectMeta, Spec: *p.template().DeepCopy()}
	violations := admit.Violations(level, pod)
	c := costMild
	var needed []int
	var descriptions []string
	for i, h := range hardenings {
		hardened := pod.DeepCopy()
		h.apply(&hardened.Spec)
		remaining := admit.Violations(level, hardened)
		if remaining == violations {
			continue
		}
		pod = hardened
		violations = remaining
		needed = append(needed, i)
		descriptions = append(descriptions, h.description)
		if h.removes {
			c = costDrastic
		}
	}
	if violations != "" {
		return nil
	}
	return []candidate{p.editPodSpec(proposal{
		action: finding.SetSecurityContext, cost: c, field: "securityContext", value: fmt.Sprint(needed),
		summary: fmt.Sprintf("make %s meet Pod Security level %s, if the app can run that way: %s",
			p.Workload, level.Level, phrase.List(descriptions, len(descriptions))),
	}, func(spec *corev1.PodSpec) {
		for _, i := range needed {
			hardenings[i].apply(spec)
		}
	})}
}

func (p *proposer) lowerPodSecurity(namespace *corev1.Namespace, enforced psaapi.LevelVersion) candidate {
	level := psaapi.LevelBaseline
	if admit.Violations(psaapi.LevelVersion{Level: level, Version: enforced.Version}, p.Pod) != "" {
		level = psaapi.LevelPrivileged
	}
	return editObject(snapshot.RefOf(namespace), proposal{
		action: finding.LowerPodSecurity, cost: costUnsafe, field: "enforced level", value: string(level),
		summary: fmt.Sprintf("lower the Pod Security level of namespace %s to %s, for every pod there", namespace.Name, level),
	}, func(ns *corev1.Namespace) {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, psaapi.EnforceLevelLabel, string(level))
	})
}

// editContainerContexts edits every container's securityContext, and adds none that would be empty.
func editContainerContexts(spec *corev1.PodSpec, edit func(*corev1.SecurityContext)) {
	for _, c := range containers(spec) {
		edited := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		edit(&edited)
		if c.SecurityContext != nil || edited != (corev1.SecurityContext{}) {
			c.SecurityContext = &edited
		}
	}
}

func podContext(spec *corev1.PodSpec) *corev1.PodSecurityContext {
	spec.SecurityContext = cmp.Or(spec.SecurityContext, &corev1.PodSecurityContext{})
	return spec.SecurityContext
}

func dropPrivileged(spec *corev1.PodSpec) {
	editContainerContexts(spec, func(c *corev1.SecurityContext) { c.Privileged = nil })
}

func dropHostNamespaces(spec *corev1.PodSpec) {
	spec.HostNetwork = false
	spec.HostPID = false
	spec.HostIPC = false
}

func dropHostPorts(spec *corev1.PodSpec) {
	for _, c := range containers(spec) {
		for i := range c.Ports {
			c.Ports[i].HostPort = 0
		}
	}
}

func dropAddedCapabilities(spec *corev1.PodSpec) {
	editContainerContexts(spec, func(c *corev1.SecurityContext) {
		if c.Capabilities != nil {
			c.Capabilities.Add = slices.DeleteFunc(c.Capabilities.Add, func(name corev1.Capability) bool { return name != "NET_BIND_SERVICE" })
		}
	})
}

func forbidPrivilegeEscalation(spec *corev1.PodSpec) {
	editContainerContexts(spec, func(c *corev1.SecurityContext) { c.AllowPrivilegeEscalation = ptr.To(false) })
}

func dropAllCapabilities(spec *corev1.PodSpec) {
	editContainerContexts(spec, func(c *corev1.SecurityContext) {
		added := ptr.Deref(c.Capabilities, corev1.Capabilities{}).Add
		c.Capabilities = &corev1.Capabilities{Add: added, Drop: []corev1.Capability{"ALL"}}
	})
}

func useDefaultSeccomp(spec *corev1.PodSpec) {
	podContext(spec).SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	editContainerContexts(spec, func(c *corev1.SecurityContext) {
		if c.SeccompProfile != nil && c.SeccompProfile.Type == corev1.SeccompProfileTypeUnconfined {
			c.SeccompProfile = nil
		}
	})
}

// nonRootUser is the user that distroless images call nonroot.
const nonRootUser = 65532

// runAsNonRoot also sets a user ID, since without one the kubelet refuses an image that runs as root or names its user.
func runAsNonRoot(spec *corev1.PodSpec) {
	pod := podContext(spec)
	pod.RunAsNonRoot = ptr.To(true)
	editContainerContexts(spec, func(c *corev1.SecurityContext) {
		if !ptr.Deref(c.RunAsNonRoot, true) {
			c.RunAsNonRoot = nil
		}
		if c.RunAsUser != nil && *c.RunAsUser == 0 {
			c.RunAsUser = nil
		}
		if c.RunAsUser == nil && ptr.Deref(pod.RunAsUser, 0) == 0 {
			pod.RunAsUser = ptr.To[int64](nonRootUser)
		}
	})
}
