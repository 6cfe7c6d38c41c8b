package config

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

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
		add(secret, &v.Secret.SecretName, v.Secret.Items, v.Secret.Optional)
	case v.ConfigMap != nil:
		add(configMap, &v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if s := source.Secret; s != nil {
				add(secret, &s.Name, s.Items, s.Optional)
			}
			// Every pod has the cluster's CA, which is no more a cause of its own than its token is.
			if c := source.ConfigMap; c != nil && !isPublished(c.Name) {
				add(configMap, &c.Name, c.Items, c.Optional)
			}
		}
	}
}

func visitEnvironment(c *corev1.Container, visit visitor) {
	for _, from := range c.EnvFrom {
		if r := from.SecretRef; r != nil {
			visit(secret, &r.Name, nil, r.Optional)
		}
		if r := from.ConfigMapRef; r != nil {
			visit(configMap, &r.Name, nil, r.Optional)
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			continue
		}
		if r := env.ValueFrom.SecretKeyRef; r != nil {
			visit(secret, &r.Name, &r.Key, r.Optional)
		}
		if r := env.ValueFrom.ConfigMapKeyRef; r != nil {
			visit(configMap, &r.Name, &r.Key, r.Optional)
		}
	}
}

// gather adds each reference that is not optional, as a copy of where.
func gather(refs *[]Reference, where Reference) visitor {
	return func(kind string, name, key *string, optional *bool) {
		if where.Kind, where.Name, where.Key = kind, *name, ptr.Deref(key, ""); !ptr.Deref(optional, false) {
			*refs = append(*refs, where)
		}
	}
}

// OfVolumes returns what the pod's volumes cannot do without. The kubelet skips a volume that no container uses.
func OfVolumes(pod *corev1.Pod) (refs []Reference) {
	used := usedVolumes(pod)
	// A pod that exists nearly always mounts its token, so evidence that shows no mount has left them out.
	mountsUnknown := len(used) == 0 && pod.Status.Phase != ""
	for i, v := range pod.Spec.Volumes {
		if mountsUnknown || slices.Contains(used, v.Name) {
			visitVolume(&pod.Spec.Volumes[i], gather(&refs, Reference{Namespace: pod.Namespace, Volume: v.Name}))
		}
	}
	return refs
}

func usedVolumes(pod *corev1.Pod) (names []string) {
	for _, c := range snapshot.Containers(pod) {
		for _, mount := range c.VolumeMounts {
			names = append(names, mount.Name)
		}
	}
	return names
}

// OfEnvironment returns what a container's environment cannot do without.
func OfEnvironment(namespace string, c *corev1.Container) (refs []Reference) {
	visitEnvironment(c, gather(&refs, Reference{Namespace: namespace, Container: c.Name}))
	return refs
}

// Of returns all that a pod cannot start without.
func Of(pod *corev1.Pod) []Reference {
	refs := OfVolumes(pod)
	for _, c := range snapshot.Containers(pod) {
		refs = append(refs, OfEnvironment(pod.Namespace, c.Container)...)
	}
	return refs
}

// Replace gives every use of the reference in a spec the name and the key of another.
func (r Reference) Replace(spec *corev1.PodSpec, with Reference) {
	replace := func(kind string, name, key *string, _ *bool) {
		if kind == r.Kind && *name == r.Name {
			if *name = with.Name; key != nil && *key == r.Key {
				*key = with.Key
			}
		}
	}
	for i := range spec.Volumes {
		visitVolume(&spec.Volumes[i], replace)
	}
	for _, c := range snapshot.Containers(&corev1.Pod{Spec: *spec}) {
		visitEnvironment(c.Container, replace)
	}
}
