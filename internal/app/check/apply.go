package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/fix/search"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/source/dump"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// applied is a cluster with the manifests laid over it.
type applied struct {
	before, after *snapshot.Snapshot
	// documents has the last one of each name, and objects what each would be if it were new.
	documents map[finding.Ref]*manifest.Document
	objects   map[finding.Ref]kube.Object
	order     []finding.Ref
	unapplied map[finding.Ref]bool
	// kinds has a nameless entry for each kind and namespace of the input.
	kinds map[finding.Ref]bool
	// autoscalers are those of the input, by their targets.
	autoscalers map[finding.Ref]*autoscalingv2.HorizontalPodAutoscaler
	// workloads are those that will run pods.
	workloads []finding.Ref
	// makers is true if the input has something that may create objects of its own: a custom resource, or a hook.
	makers bool
	// filled are the keys that the input's ConfigMaps and Secrets lack, and that those in the cluster may have.
	filled []snapshot.Need
	// assumed is true if values that a saved snapshot withholds were taken to be unchanged.
	assumed bool
}

// runs is false of a hook that is not part of an installation or an upgrade, such as a chart's test.
func runs(d *manifest.Document) bool {
	when := d.Hook()
	return when == "" || strings.Contains(when, "install") || strings.Contains(when, "upgrade") || strings.HasSuffix(when, "Sync")
}

func apply(before *snapshot.Snapshot, documents []*manifest.Document) *applied {
	a := &applied{before: before, documents: map[finding.Ref]*manifest.Document{}, objects: map[finding.Ref]kube.Object{}, unapplied: map[finding.Ref]bool{}}
	a.kinds = map[finding.Ref]bool{}
	for _, d := range documents {
		a.kinds[finding.Ref{Kind: d.Kind}], a.kinds[finding.Ref{Kind: d.Kind, Namespace: d.Ref.Namespace}] = true, true
		a.makers = a.makers || (runs(d) && !d.Invalid && (d.Object == nil || (d.Hook() != "" && d.Kind == "Job")))
		if object := decode(d); object != nil {
			if a.documents[d.Ref] == nil {
				a.order = append(a.order, d.Ref)
			}
			a.documents[d.Ref], a.objects[d.Ref], a.unapplied[d.Ref] = d, object, true
		}
	}
	a.autoscalers = map[finding.Ref]*autoscalingv2.HorizontalPodAutoscaler{}
	for _, ref := range a.order {
		if scaler, ok := a.objects[ref].(*autoscalingv2.HorizontalPodAutoscaler); ok {
			a.autoscalers[finding.Ref{Kind: scaler.Spec.ScaleTargetRef.Kind, Namespace: ref.Namespace, Name: scaler.Spec.ScaleTargetRef.Name}] = scaler
		}
	}
	overlay := snapshot.Overlay{Origins: map[kube.Object]string{}}
	for _, ref := range a.order {
		d := a.documents[ref]
		a.assumeUnchanged(ref)
		object := a.merge(d, snapshot.Copy(a.objects[ref]))
		a.autoscale(object)
		overlay.Put, overlay.Origins[object] = append(overlay.Put, object), d.Location.String()
		if w, ok := kube.WorkloadOf(object); !d.Invalid && runs(d) && !ignored(object) && (ref.Kind == "Pod" || ok && (!w.Idle || ref.Kind == "DaemonSet")) {
			a.workloads = append(a.workloads, ref)
		}
	}
	a.after = before.With(overlay)
	a.after = a.after.With(snapshot.Overlay{Put: slices.Concat(a.implied(documents), a.placeholders()), Origins: overlay.Origins})
	return a
}

// brings is true if the input has an object of the kind in the namespace, or in any if that is empty.
func (a *applied) brings(kind, namespace string) bool {
	return a.kinds[finding.Ref{Kind: kind, Namespace: namespace}]
}

func ignored(object kube.Object) bool { return rule.Ignored(snapshot.Lineage{{Object: object}}) }

// decode returns the object as the rules read it, or nil if they read none of its kind.
func decode(d *manifest.Document) kube.Object {
	if d.Object == nil || snapshot.ResourceFor(d.APIVersion, d.Kind) == nil {
		return nil
	}
	decoded, err := dump.Object(d.JSON, d.TypeMeta)
	if err != nil || snapshot.ResourceOf(decoded.Object) == nil {
		return nil
	}
	object := decoded.Object
	object.SetNamespace(d.Ref.Namespace)
	object.SetName(d.Ref.Name)
	fix.EditSpec(func(spec *corev1.PodSpec) {
		spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	})(object)
	return snapshot.Adopt(object)
}

// merge gives an object what it keeps of the one that is there, as with kubectl apply.
func (a *applied) merge(d *manifest.Document, object kube.Object) kube.Object {
	live := a.before.Find(d.Ref)
	if live == nil || snapshot.ResourceOf(live) == nil {
		if volume, ok := object.(*corev1.PersistentVolume); ok {
			volume.Status.Phase = corev1.VolumeAvailable
		}
		return object
	}
	object.SetUID(live.GetUID())
	object.SetCreationTimestamp(live.GetCreationTimestamp())
	scaled := d.Text("spec", "replicas") != ""
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *corev1.Pod:
		return live
	case *batchv1.Job:
		if d.Hook() == "" {
			return live
		}
	case *corev1.Namespace:
		merged := snapshot.Copy(live.(*corev1.Namespace))
		for key, value := range o.Labels {
			metav1.SetMetaDataLabel(&merged.ObjectMeta, key, value)
		}
		return merged
	case *corev1.ResourceQuota:
		o.Status = live.(*corev1.ResourceQuota).Status
	case *appsv1.Deployment:
		if !scaled {
			o.Spec.Replicas = live.(*appsv1.Deployment).Spec.Replicas
		}
	case *appsv1.StatefulSet:
		if !scaled {
			o.Spec.Replicas = live.(*appsv1.StatefulSet).Spec.Replicas
		}
	}
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	if w, ok := kube.WorkloadOf(object); ok && kube.TemplateOf(live).Annotations[restartedAt] != "" {
		metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, restartedAt, kube.TemplateOf(live).Annotations[restartedAt])
	}
	return object
}

// autoscale brings a workload's replicas within the bounds of its autoscaler, which leaves one that has none alone.
func (a *applied) autoscale(object kube.Object) {
	w, _ := kube.WorkloadOf(object)
	scaler := a.autoscalers[w.Ref]
	if scaler == nil {
		scaler = a.before.HPAOf(w.Ref)
	}
	if scaler != nil && w.Desired > 0 {
		kube.Scale(object, max(ptr.Deref(scaler.Spec.MinReplicas, 1), min(w.Desired, scaler.Spec.MaxReplicas)))
	}
}

// pod returns a pod with a workload's template, which it must not change.
func (a *applied) pod(workload finding.Ref) *corev1.Pod {
	template := kube.TemplateOf(a.after.Find(workload))
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Labels: template.Labels}, Spec: template.Spec}
}

// needs lists what checking reads. It grows as the snapshot does.
func (a *applied) needs() []snapshot.Need {
	needs := slices.Concat(a.filled, a.hookNeeds())
	for _, ref := range a.order {
		if kind := snapshot.ResourceOf(a.objects[ref]).Kind; kind != snapshot.Secrets && kind != snapshot.ConfigMaps && kind != snapshot.PDBs && kind != snapshot.HPAs {
			needs = append(needs, snapshot.One(kind, ref.Namespace, ref.Name))
		}
		if ref.Namespace != "" {
			needs = append(needs, snapshot.One(snapshot.Namespaces, "", ref.Namespace))
		}
	}
	for _, ref := range a.workloads {
		needs = append(needs, slices.DeleteFunc(search.Needs(a.after, a.after.Find(ref)), func(need snapshot.Need) bool {
			return need.Name != "" && a.unapplied[finding.Ref{Kind: need.Kind.Resource().Name, Namespace: need.Namespace, Name: need.Name}]
		})...)
		// The names of the others show a slip.
		for _, use := range kube.ConfigReferences(a.pod(ref)) {
			if a.after.ConfigPresence(use).Absent() {
				needs = append(needs, snapshot.List(snapshot.NeedConfig(use).Kind, ref.Namespace).IfAvailable())
			}
		}
		if account := admit.ServiceAccount(a.pod(ref)); a.after.ServiceAccounts.Presence(ref.Namespace, account).Absent() {
			needs = append(needs, snapshot.List(snapshot.ServiceAccounts, ref.Namespace).IfAvailable())
		}
	}
	if len(a.workloads) > 0 && len(a.before.Nodes.All()) > 0 {
		needs = append(needs, scheduling.SupplyNeeds()...)
	}
	return needs
}

// absentSchedulers returns the schedulers that the workloads name, and of which neither the cluster nor the input shows a sign.
func (a *applied) absentSchedulers() []string {
	absent := map[string]bool{}
	for _, ref := range a.workloads {
		if name := a.pod(ref).Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName && a.before.Pods.Known("") {
			if _, seen := absent[name]; seen {
				continue
			}
			absent[name] = !slices.ContainsFunc(a.before.Pods.All(), func(pod *corev1.Pod) bool {
				return (pod.Spec.SchedulerName == name && kube.PodScheduled(pod)) || (strings.Contains(pod.Name, strings.TrimSuffix(name, "-scheduler")) && strings.Contains(pod.Name, "sched"))
			}) && !slices.ContainsFunc(a.workloads, func(other finding.Ref) bool { return strings.Contains(other.Name, "scheduler") })
		}
	}
	maps.DeleteFunc(absent, func(_ string, gone bool) bool { return !gone })
	return slices.Sorted(maps.Keys(absent))
}
