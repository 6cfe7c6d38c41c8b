package predict

import (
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
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Plan is a cluster with manifests laid over it.
type Plan struct {
	before, after *snapshot.Snapshot
	// offline is true if there is no cluster, so that before is empty.
	offline bool

	manifests []*Manifest
	// refs names the objects that the rules read, in the order of the input. byRef has the last manifest of each.
	refs    []finding.Ref
	byRef   map[finding.Ref]*Manifest
	inInput map[finding.Ref]bool
	// kinds has a nameless entry for each kind of the input, with and without its namespace.
	kinds map[finding.Ref]bool
	// workloads are those that would run pods.
	workloads []finding.Ref

	// mayCreateObjects is true if something in the input may create further objects.
	mayCreateObjects bool
	// keyNeeds ask the cluster for the keys that the input's ConfigMaps and Secrets lack.
	keyNeeds []snapshot.Need
	// assumedUnchanged is true if values that a saved snapshot withholds were taken to be those of the manifests.
	assumedUnchanged bool
}

// NewPlan lays the manifests over a cluster, which is nil if there is none. It takes over the manifests' objects.
func NewPlan(cluster *snapshot.Snapshot, manifests []*Manifest) *Plan {
	plan := &Plan{
		before:    cluster,
		offline:   cluster == nil,
		manifests: manifests,
		byRef:     map[finding.Ref]*Manifest{},
		inInput:   map[finding.Ref]bool{},
		kinds:     map[finding.Ref]bool{},
	}
	if plan.offline {
		plan.before = snapshot.NewBuilder().Build()
	}
	for _, m := range manifests {
		plan.index(m)
	}

	hpas := plan.hpasByTarget()
	overlay := snapshot.Overlay{Origins: map[kube.Object]string{}}
	for _, ref := range plan.refs {
		m := plan.byRef[ref]
		plan.assumeWithheldValuesUnchanged(m)
		object := plan.mergeWithExisting(m)
		plan.clampToHPA(object, hpas)
		overlay.Put = append(overlay.Put, object)
		overlay.Origins[object] = m.Location.String()
		if !m.Invalid && m.IsApplied() && runsPods(object) {
			plan.workloads = append(plan.workloads, ref)
		}
	}
	plan.after = plan.before.With(overlay)
	implied := slices.Concat(plan.impliedObjects(), plan.filledPlaceholders())
	plan.after = plan.after.With(snapshot.Overlay{Put: implied, Origins: overlay.Origins})
	return plan
}

func (plan *Plan) index(m *Manifest) {
	plan.kinds[finding.Ref{Kind: m.Kind}] = true
	plan.kinds[finding.Ref{Kind: m.Kind, Namespace: m.Ref.Namespace}] = true
	plan.mayCreateObjects = plan.mayCreateObjects || m.mayCreateObjects()
	if m.Object == nil {
		return
	}
	if !plan.inInput[m.Ref] {
		plan.refs = append(plan.refs, m.Ref)
	}
	plan.byRef[m.Ref] = m
	plan.inInput[m.Ref] = true
}

// Has reports whether the input has the object. It knows only the kinds that the rules read.
func (plan *Plan) Has(ref finding.Ref) bool { return plan.inInput[ref] }

// HasKind reports whether the input has an object of the kind in the namespace, or anywhere if that is empty.
func (plan *Plan) HasKind(kind, namespace string) bool {
	return plan.kinds[finding.Ref{Kind: kind, Namespace: namespace}]
}

// Workloads returns the manifests that would run pods.
func (plan *Plan) Workloads() (manifests []*Manifest) {
	for _, ref := range plan.workloads {
		manifests = append(manifests, plan.byRef[ref])
	}
	return manifests
}

// isEffective is false if a later manifest has the same name, and for a kind that no rule reads.
func (plan *Plan) isEffective(m *Manifest) bool { return plan.byRef[m.Ref] == m }

// PodOf returns a pod with a workload's template, once applied. Callers must not change its maps and slices.
func (plan *Plan) PodOf(workload finding.Ref) *corev1.Pod {
	template := kube.TemplateOf(plan.after.Find(workload))
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Labels: template.Labels}, Spec: template.Spec}
}

func runsPods(object kube.Object) bool {
	if rule.Ignored(snapshot.Lineage{{Object: object}}) {
		return false
	}
	switch object.(type) {
	case *corev1.Pod, *appsv1.DaemonSet:
		// A DaemonSet's manifest does not say how many pods it wants.
		return true
	}
	w, ok := kube.WorkloadOf(object)
	return ok && !w.Idle
}

// assumeWithheldValuesUnchanged takes the values that a saved snapshot withholds to be those of the manifest.
func (plan *Plan) assumeWithheldValuesUnchanged(m *Manifest) {
	if plan.before.Saved == nil {
		return
	}
	existing := kube.TemplateOf(plan.before.Find(m.Ref))
	w, isWorkload := kube.WorkloadOf(m.Object)
	if existing != nil && isWorkload && snapshot.AssumeUnchanged(w.Template, existing) {
		plan.assumedUnchanged = true
	}
}

// existing returns the cluster's object of the manifest's name, or nil.
func (plan *Plan) existing(m *Manifest) kube.Object {
	if object := plan.before.Find(m.Ref); object != nil && snapshot.ResourceOf(object) != nil {
		return object
	}
	return nil
}

// mergeWithExisting returns the object as kubectl apply would leave it.
func (plan *Plan) mergeWithExisting(m *Manifest) kube.Object {
	object := snapshot.Copy(m.Object)
	existing := plan.existing(m)
	if existing == nil {
		if pv, ok := object.(*corev1.PersistentVolume); ok {
			pv.Status.Phase = corev1.VolumeAvailable
		}
		return object
	}
	object.SetUID(existing.GetUID())
	object.SetCreationTimestamp(existing.GetCreationTimestamp())
	keepsReplicas := m.Text("spec", "replicas") == ""
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim, *corev1.PersistentVolume, *corev1.Pod:
		return existing
	case *batchv1.Job:
		// A hook is deleted and created again.
		if m.Hook() == "" {
			return existing
		}
	case *corev1.Namespace:
		merged := snapshot.Copy(existing.(*corev1.Namespace))
		for key, value := range o.Labels {
			metav1.SetMetaDataLabel(&merged.ObjectMeta, key, value)
		}
		return merged
	case *corev1.ResourceQuota:
		o.Status = existing.(*corev1.ResourceQuota).Status
	case *appsv1.Deployment:
		if keepsReplicas {
			o.Spec.Replicas = existing.(*appsv1.Deployment).Spec.Replicas
		}
	case *appsv1.StatefulSet:
		if keepsReplicas {
			o.Spec.Replicas = existing.(*appsv1.StatefulSet).Spec.Replicas
		}
	}
	if w, ok := kube.WorkloadOf(object); ok {
		if restartedAt := kube.TemplateOf(existing).Annotations[kube.RestartedAtAnnotation]; restartedAt != "" {
			metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, kube.RestartedAtAnnotation, restartedAt)
		}
	}
	return object
}

func (plan *Plan) hpasByTarget() map[finding.Ref]*autoscalingv2.HorizontalPodAutoscaler {
	hpas := map[finding.Ref]*autoscalingv2.HorizontalPodAutoscaler{}
	for _, ref := range plan.refs {
		if hpa, ok := plan.byRef[ref].Object.(*autoscalingv2.HorizontalPodAutoscaler); ok {
			target := hpa.Spec.ScaleTargetRef
			hpas[finding.Ref{Kind: target.Kind, Namespace: ref.Namespace, Name: target.Name}] = hpa
		}
	}
	return hpas
}

// clampToHPA brings a workload's replicas within the bounds of its HPA. An HPA leaves a workload with zero replicas alone.
func (plan *Plan) clampToHPA(object kube.Object, inputHPAs map[finding.Ref]*autoscalingv2.HorizontalPodAutoscaler) {
	w, _ := kube.WorkloadOf(object)
	if w.Desired <= 0 {
		return
	}
	hpa := inputHPAs[w.Ref]
	if hpa == nil {
		hpa = graph.HPAOf(plan.before, w.Ref)
	}
	if hpa != nil {
		kube.Scale(object, max(ptr.Deref(hpa.Spec.MinReplicas, 1), min(w.Desired, hpa.Spec.MaxReplicas)))
	}
}

// absentSchedulers returns the schedulers that the workloads name, and of which neither the cluster nor the input shows a sign.
func (plan *Plan) absentSchedulers() []string {
	inputHasScheduler := slices.ContainsFunc(plan.workloads, func(ref finding.Ref) bool { return strings.Contains(ref.Name, "scheduler") })
	if inputHasScheduler || !plan.before.Pods.Known("") {
		return nil
	}
	named := map[string]bool{}
	for _, ref := range plan.workloads {
		if name := plan.PodOf(ref).Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
			named[name] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(named)), plan.seemsToRun)
}

func (plan *Plan) seemsToRun(scheduler string) bool {
	project := strings.TrimSuffix(scheduler, "-scheduler")
	return slices.ContainsFunc(plan.before.Pods.All(), func(pod *corev1.Pod) bool {
		scheduledByIt := pod.Spec.SchedulerName == scheduler && kube.PodScheduled(pod)
		namedLikeIt := strings.Contains(pod.Name, project) && strings.Contains(pod.Name, "sched")
		return scheduledByIt || namedLikeIt
	})
}
