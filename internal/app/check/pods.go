package check

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/predict"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// tryPods makes a dry run of each workload's pod, which shows what webhooks say about it and add to it.
func (r *dryRunner) tryPods(ctx context.Context) {
	workloads := slices.DeleteFunc(r.plan.Workloads(), func(m *predict.Manifest) bool {
		return r.Objects[m].NoNamespace || r.Objects[m].Refusal != ""
	})
	admitted := make([]*corev1.Pod, len(workloads))
	errs := inParallel(len(workloads), func(i int) (err error) {
		admitted[i], err = r.Admission.TryPod(ctx, r.podToTry(workloads[i]))
		return err
	})
	for i, m := range workloads {
		if errs[i] == nil {
			r.AdmittedPods[m.Ref] = admitted[i]
		} else {
			r.readPodError(m, errs[i])
		}
	}
}

func (r *dryRunner) readPodError(workload *predict.Manifest, err error) {
	what := "a dry run of the pod of " + workload.Ref.String()
	refusal, refused := errors.AsType[*live.Refusal](err)
	if !refused {
		r.Skip(what, err.Error())
		return
	}
	parsed := message.Admission(refusal.Message)
	switch {
	case refusal.NoNamespace:
		r.Skip(what, noNamespaceYet)
	case byWebhookOrPolicy(parsed):
		r.RefusedPods[workload.Ref] = refusal.Message
	case parsed.Cause == cause.RBACForbidden:
		r.Skip(what, "forbidden")
	case parsed.Cause == cause.QuotaExceeded:
		// The quota is checked last, so the webhooks have agreed. The simulation knows better what the quota will allow.
	case parsed.Sign == message.SecurityStandard && r.usesDefaultPodSecurity(workload.Ref.Namespace):
		// The cluster's default level cannot be read, so the simulation does not have it.
		r.RefusedPods[workload.Ref] = refusal.Message
	case isSimulated(parsed), parsed.Cause == cause.NamespaceTerminating:
		r.Skip(what, "it is refused before the webhooks are asked ("+string(parsed.Cause)+")")
	case refusal.Code != http.StatusForbidden && refusal.Code != http.StatusUnprocessableEntity:
		r.Skip(what, phrase.Quote(refusal.Message))
	case workload.Ref.Kind != "Pod" && len(r.Objects[workload].Problems) == 0:
		// This is a plugin that is not simulated, or a pod that is invalid once it has been mutated.
		r.RefusedPods[workload.Ref] = refusal.Message
	}
}

// usesDefaultPodSecurity reports whether the namespace sets no Pod Security level, and the input does not change it.
func (r *dryRunner) usesDefaultPodSecurity(name string) bool {
	if r.plan.Has(finding.Ref{Kind: "Namespace", Name: name}) {
		return false
	}
	namespace := r.Cluster.Namespaces.Get("", name)
	return namespace == nil || namespace.Labels["pod-security.kubernetes.io/enforce"] == ""
}

// podToTry builds a workload's pod, with its real environment values.
func (r *dryRunner) podToTry(workload *predict.Manifest) *corev1.Pod {
	object, ok := workload.Typed.(kube.Object)
	if !ok || kube.TemplateOf(object) == nil {
		object = workload.Object
	}
	template := kube.TemplateOf(object).DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = workload.Ref.Namespace
	pod.Name = ""
	pod.GenerateName = strings.TrimSuffix(workload.Ref.Name, "-") + "-"
	r.dropAbsentReferences(&pod.Spec, workload.Ref)
	if set, ok := object.(*appsv1.StatefulSet); ok {
		addPVCVolumes(&pod.Spec, set)
	}
	return pod
}

// dropAbsentReferences removes the references to objects that the cluster lacks. Admission would stop at them before it calls the webhooks.
func (r *dryRunner) dropAbsentReferences(spec *corev1.PodSpec, workload finding.Ref) {
	serviceAccount := r.plan.PodOf(workload).Spec.ServiceAccountName
	if r.Cluster.ServiceAccounts.Presence(workload.Namespace, serviceAccount).Absent() {
		spec.ServiceAccountName = ""
		spec.DeprecatedServiceAccount = ""
	}
	if name := spec.PriorityClassName; name != "" && r.Cluster.PriorityClasses.Presence("", name).Absent() {
		spec.PriorityClassName = ""
		spec.Priority = nil
		spec.PreemptionPolicy = nil
	}
	if name := spec.RuntimeClassName; name != nil && r.Cluster.RuntimeClasses.Presence("", *name).Absent() {
		spec.RuntimeClassName = nil
		spec.Overhead = nil
	}
}

// addPVCVolumes adds the volumes that the StatefulSet controller gives the first pod.
func addPVCVolumes(spec *corev1.PodSpec, set *appsv1.StatefulSet) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: template.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: template.Name + "-" + set.Name + "-0"}
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		spec.Volumes = append(spec.Volumes, volume)
	}
}
