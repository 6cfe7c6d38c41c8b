package snapshot

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

// NeedConfig asks for the ConfigMap or the Secret that a pod refers to, and for its keys if one of them is meant.
func NeedConfig(r kube.ConfigReference) Need {
	kind := ConfigMaps
	if r.Kind == kube.SecretKind {
		kind = Secrets
	}
	return Need{Kind: kind, Namespace: r.Namespace, Name: r.Name, Keys: r.Key != "", Optional: true}
}

// ConfigKeys returns the key names of the ConfigMap or the Secret, if they are known.
func (s *Snapshot) ConfigKeys(r kube.ConfigReference) ([]string, bool) {
	switch object := s.Find(r.Ref()).(type) {
	case *corev1.Secret:
		return slices.Sorted(maps.Keys(object.Data)), s.Shows(object, Keys)
	case *corev1.ConfigMap:
		return slices.Sorted(maps.Keys(object.Data)), s.Shows(object, Keys)
	}
	return nil, false
}

// ConfigPresence says whether the ConfigMap or the Secret, and the key if one is meant, exists.
func (s *Snapshot) ConfigPresence(r kube.ConfigReference) Presence {
	if r.Name == "" {
		return Unknown
	}
	presence := s.Presence(NeedConfig(r).Kind, r.Namespace, r.Name)
	if presence != Present || r.Key == "" {
		return presence
	}
	switch keys, known := s.ConfigKeys(r); {
	case !known:
		return Unknown
	case !slices.Contains(keys, r.Key):
		return Missing
	}
	return Present
}
