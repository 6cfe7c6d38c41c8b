package snapshot

import (
	"hash/maphash"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// slim removes what no rule may see or needs: the values of Secrets, ConfigMaps
// and environment variables, and the bulk of healthy pods. Every object passes here.
// What is to be saved to a file passes the censor as well.
func slim(object kube.Object) {
	// This annotation repeats the whole object, a Secret's values included.
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	// Of a deleted object, the managed fields tell who set each finalizer.
	if object.GetDeletionTimestamp() == nil {
		object.SetManagedFields(nil)
	}
	switch o := object.(type) {
	case *corev1.Secret:
		o.Data = keysOnly(o.Data, o.StringData)
		o.StringData = nil
		o.Annotations = nil
	case *corev1.ConfigMap:
		status := autoscalerStatus(o)
		o.Data = keysOnly(o.Data, o.BinaryData)
		o.BinaryData = nil
		// This one value is a controller's report, not anyone's configuration.
		if status != "" {
			o.Data[addon.AutoscalerStatusKey] = status
		}
	case *corev1.Node:
		o.Status.Images = nil
	case *corev1.Pod:
		if IsHealthy(o) {
			keepForPlacement(o)
		} else {
			dropEnvValues(&o.Spec)
		}
	default:
		if w, ok := kube.WorkloadOf(object); ok {
			replaceEnvValues(&w.Template.Spec, digest)
		}
	}
}

func keysOnly[A, B any](first map[string]A, second map[string]B) map[string]A {
	keys := make(map[string]A, len(first)+len(second))
	var none A
	for k := range first {
		keys[k] = none
	}
	for k := range second {
		keys[k] = none
	}
	return keys
}

// digestKey is never stored or shown, so a digest tells nothing but which values are equal.
var digestKey = sync.OnceValue(maphash.MakeSeed)

// digest stands for a value in a pod template, where a change of it makes a new revision.
func digest(value string) string {
	if value == "" || withheld(value) {
		return value
	}
	return strconv.FormatUint(maphash.String(digestKey(), value), 36)
}

func dropEnvValues(spec *corev1.PodSpec) { replaceEnvValues(spec, func(string) string { return "" }) }

func replaceEnvValues(spec *corev1.PodSpec, standIn func(string) string) {
	spec.EphemeralContainers = nil
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for _, c := range containers {
			for i := range c.Env {
				c.Env[i].Value = standIn(c.Env[i].Value)
			}
		}
	}
}
