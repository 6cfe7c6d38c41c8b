package search

import (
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

// hardening is one change that a Pod Security level may want.
type hardening struct {
	what string
	// takes is true if it removes something that the author asked for.
	takes bool
	apply func(*corev1.PodSpec)
}

func ofEachContainer(change func(*corev1.SecurityContext)) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		for _, c := range containers(spec) {
			context := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
			if change(&context); context != (corev1.SecurityContext{}) || c.SecurityContext != nil {
				c.SecurityContext = &context
			}
		}
	}
}

func podContext(spec *corev1.PodSpec) *corev1.PodSecurityContext {
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	return spec.SecurityContext
}

// nobody is the user that distroless images call nonroot.
const nobody = 65532

var hardenings = []hardening{
	{"no privileged container", true, ofEachContainer(func(c *corev1.SecurityContext) { c.Privileged = nil })},
	{"none of the host's namespaces", true, func(spec *corev1.PodSpec) { spec.HostNetwork, spec.HostPID, spec.HostIPC = false, false, false }},
	{"no host port", true, func(spec *corev1.PodSpec) { setHostPorts(spec, func(int32) int32 { return 0 }) }},
	{"no added capability but NET_BIND_SERVICE", true, ofEachContainer(func(c *corev1.SecurityContext) {
		if c.Capabilities != nil {
			c.Capabilities.Add = slices.DeleteFunc(c.Capabilities.Add, func(name corev1.Capability) bool { return name != "NET_BIND_SERVICE" })
		}
	})},
	{"allowPrivilegeEscalation: false", false, ofEachContainer(func(c *corev1.SecurityContext) { c.AllowPrivilegeEscalation = ptr.To(false) })},
	{"all capabilities dropped", false, ofEachContainer(func(c *corev1.SecurityContext) {
		c.Capabilities = &corev1.Capabilities{Add: ptr.Deref(c.Capabilities, corev1.Capabilities{}).Add, Drop: []corev1.Capability{"ALL"}}
	})},
	{"the RuntimeDefault seccomp profile", false, func(spec *corev1.PodSpec) {
		podContext(spec).SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		ofEachContainer(func(c *corev1.SecurityContext) {
			if c.SeccompProfile != nil && c.SeccompProfile.Type == corev1.SeccompProfileTypeUnconfined {
				c.SeccompProfile = nil
			}
		})(spec)
	}},
	// Without a number, the kubelet refuses an image that runs as root or names its user.
	{"a non-root user (put in the image's own, if it has one)", false, func(spec *corev1.PodSpec) {
		podContext(spec).RunAsNonRoot = ptr.To(true)
		ofEachContainer(func(c *corev1.SecurityContext) {
			if !ptr.Deref(c.RunAsNonRoot, true) {
				c.RunAsNonRoot = nil
			}
			if ptr.Deref(c.RunAsUser, 1) == 0 {
				c.RunAsUser = nil
			}
			if c.RunAsUser == nil && ptr.Deref(spec.SecurityContext.RunAsUser, 0) == 0 {
				spec.SecurityContext.RunAsUser = ptr.To[int64](nobody)
			}
		})(spec)
	}},
}

func (b *block) security() (options moves) {
	namespace := b.world.Namespaces.Get("", b.Workload.Namespace)
	level := admit.Enforced(namespace)
	pod := &corev1.Pod{ObjectMeta: b.Pod.ObjectMeta, Spec: *b.template().DeepCopy()}
	var needed []hardening
	var names []string
	price := mild
	for _, h := range hardenings {
		hardened := pod.DeepCopy()
		if h.apply(&hardened.Spec); admit.Violations(level, hardened) != admit.Violations(level, pod) {
			pod, needed, names = hardened, append(needed, h), append(names, h.what)
			if h.takes {
				price = drastic
			}
		}
	}
	if admit.Violations(level, pod) == "" {
		options = append(options, b.spec(finding.SetSecurityContext, price, "security", func(spec *corev1.PodSpec) {
			for _, h := range needed {
				h.apply(spec)
			}
		}, "give %s what level %s wants, if the program can run so: %s", b.Workload, level.Level, phrase.List(names, len(names))))
	}
	lower := psaapi.LevelVersion{Level: psaapi.LevelBaseline, Version: level.Version}
	if admit.Violations(lower, b.Pod) != "" {
		lower.Level = psaapi.LevelPrivileged
	}
	return append(options, edit(snapshot.RefOf(namespace), finding.LowerPodSecurity, unsafe, "level", func(ns *corev1.Namespace) {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, psaapi.EnforceLevelLabel, string(lower.Level))
	}, "lower the Pod Security level of namespace %s to %s, for every pod there", namespace.Name, lower.Level))
}
