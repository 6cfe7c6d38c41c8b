package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// The kinds that a pod can refer to for its configuration.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// ConfigReference is a pod's use of a ConfigMap or a Secret, and of a key of it if Key is set.
type ConfigReference struct {
	Kind, Namespace, Name, Key string
	// Volume or Container is where the pod makes it.
	Volume, Container string
}

// Ref names the ConfigMap or the Secret.
func (r ConfigReference) Ref() finding.Ref {
	return finding.Ref{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// published are the ConfigMaps that a controller puts in every namespace. A new namespace's first pods may come before them.
var published = map[string]struct{ key, by string }{
	"kube-root-ca.crt":         {"ca.crt", "kube-controller-manager"},
	"openshift-service-ca.crt": {"service-ca.crt", "OpenShift's kube-controller-manager"},
	"istio-ca-root-cert":       {"root-cert.pem", "istiod"},
}

func isPublished(name string) bool { return published[name].by != "" }

// Published returns the ConfigMap if it is one that a controller puts in every namespace, and else nil.
func (r ConfigReference) Published() *corev1.ConfigMap {
	if r.Kind != ConfigMapKind || !isPublished(r.Name) {
		return nil
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name},
		Data:       map[string]string{published[r.Name].key: ""},
	}
}

// Publisher names the controller that puts the ConfigMap in every namespace, if one does.
func (r ConfigReference) Publisher() string { return published[r.Name].by }

// visitor is given the fields of a spec that name an object and, unless key is nil, one of its keys.
type visitor func(kind string, name, key *string, optional *bool)

func visitVolume(v *corev1.Volume, visit visitor) {
	add := func(kind string, name *string, items []corev1.KeyToPath, optional *bool) {
		visit(kind, name, nil, optional)
		for i := range items {
			visit(kind, name, &items[i].Key, optional)
		}
	}
	switch {
	case v.Secret != nil:
		add(SecretKind, &v.Secret.SecretName, v.Secret.Items, v.Secret.Optional)
	case v.ConfigMap != nil:
		add(ConfigMapKind, &v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if s := source.Secret; s != nil {
				add(SecretKind, &s.Name, s.Items, s.Optional)
			}
			// Every pod gets the cluster's CA with its token, so the user did not write that reference.
			if c := source.ConfigMap; c != nil && !isPublished(c.Name) {
				add(ConfigMapKind, &c.Name, c.Items, c.Optional)
			}
		}
	}
}

func visitEnvironment(c *corev1.Container, visit visitor) {
	for _, from := range c.EnvFrom {
		if r := from.SecretRef; r != nil {
			visit(SecretKind, &r.Name, nil, r.Optional)
		}
		if r := from.ConfigMapRef; r != nil {
			visit(ConfigMapKind, &r.Name, nil, r.Optional)
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			continue
		}
		if r := env.ValueFrom.SecretKeyRef; r != nil {
			visit(SecretKind, &r.Name, &r.Key, r.Optional)
		}
		if r := env.ValueFrom.ConfigMapKeyRef; r != nil {
			visit(ConfigMapKind, &r.Name, &r.Key, r.Optional)
		}
	}
}

// collectRequired appends each reference that is not optional. The rest of its fields are those of base.
func collectRequired(refs *[]ConfigReference, base ConfigReference) visitor {
	return func(kind string, name, key *string, optional *bool) {
		if ptr.Deref(optional, false) {
			return
		}
		ref := base
		ref.Kind = kind
		ref.Name = *name
		ref.Key = ptr.Deref(key, "")
		*refs = append(*refs, ref)
	}
}

// VolumeReferences returns what the pod's volumes cannot do without. The kubelet skips a volume that no container uses.
func VolumeReferences(pod *corev1.Pod) (refs []ConfigReference) {
	used := usedVolumes(pod)
	// A pod that exists nearly always mounts its token, so evidence that shows no mount has left them out.
	mountsUnknown := len(used) == 0 && pod.Status.Phase != ""
	for i, v := range pod.Spec.Volumes {
		if mountsUnknown || slices.Contains(used, v.Name) {
			visitVolume(&pod.Spec.Volumes[i], collectRequired(&refs, ConfigReference{Namespace: pod.Namespace, Volume: v.Name}))
		}
	}
	return refs
}

func usedVolumes(pod *corev1.Pod) (names []string) {
	for _, c := range Containers(pod) {
		for _, mount := range c.VolumeMounts {
			names = append(names, mount.Name)
		}
	}
	return names
}

// EnvReferences returns what a container's environment cannot do without.
func EnvReferences(namespace string, c *corev1.Container) (refs []ConfigReference) {
	visitEnvironment(c, collectRequired(&refs, ConfigReference{Namespace: namespace, Container: c.Name}))
	return refs
}

// ConfigReferences returns all that a pod cannot start without.
func ConfigReferences(pod *corev1.Pod) []ConfigReference {
	refs := VolumeReferences(pod)
	for _, c := range Containers(pod) {
		refs = append(refs, EnvReferences(pod.Namespace, c.Container)...)
	}
	return refs
}

// Replace gives every use of the reference in a spec the name and the key of another.
func (r ConfigReference) Replace(spec *corev1.PodSpec, with ConfigReference) {
	replace := func(kind string, name, key *string, _ *bool) {
		if kind != r.Kind || *name != r.Name {
			return
		}
		*name = with.Name
		if key != nil && *key == r.Key {
			*key = with.Key
		}
	}
	for i := range spec.Volumes {
		visitVolume(&spec.Volumes[i], replace)
	}
	for _, c := range Containers(&corev1.Pod{Spec: *spec}) {
		visitEnvironment(c.Container, replace)
	}
}
