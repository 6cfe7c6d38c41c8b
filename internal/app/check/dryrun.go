package check

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// Admission is a cluster's real admission, asked by dry runs.
type Admission interface {
	TryPod(context.Context, *corev1.Pod) (*corev1.Pod, error)
	TryApply(context.Context, live.Manifest) (live.Applied, error)
}

// askAboutPods makes a dry run of each workload's pod, which shows what webhooks say of it and add to it.
func (c *check) askAboutPods(ctx context.Context) {
	if c.Admission == nil {
		if c.Cluster != nil && len(c.workloads) > 0 {
			c.skip("admission webhooks and policies", "only a live cluster can be asked")
		}
		return
	}
	workloads := slices.DeleteFunc(slices.Clone(c.workloads), func(ref finding.Ref) bool {
		answer := c.dryRuns[c.documents[ref]]
		return answer.noNamespace || answer.refusal != ""
	})
	admitted := make([]*corev1.Pod, len(workloads))
	errs := inParallel(len(workloads), func(i int) (err error) {
		admitted[i], err = c.Admission.TryPod(ctx, c.trialPod(workloads[i]))
		return err
	})
	c.scenario.Samples = map[finding.Ref]rollout.Sample{}
	for i, ref := range workloads {
		if errs[i] == nil {
			c.scenario.Samples[ref] = rollout.Sample{Pod: snapshot.Adopt(admitted[i]), Template: kube.TemplateOf(c.after.Find(ref))}
		} else {
			c.readPodAnswer(ref, errs[i])
		}
	}
}

func guarded(code cause.Code) bool {
	return code == cause.AdmissionDenied || code == cause.AdmissionWebhookUnavailable
}

// readPodAnswer notes why the dry run of a workload's pod has failed.
func (c *check) readPodAnswer(ref finding.Ref, err error) {
	what := "a dry run of the pod of " + ref.String()
	refusal, refused := errors.AsType[*live.Refusal](err)
	if !refused {
		c.skip(what, err.Error())
		return
	}
	switch said := message.Admission(refusal.Message); {
	case refusal.NoNamespace:
		c.skip(what, "its namespace does not exist yet")
	case guarded(said.Cause):
		c.refused[ref] = refusal.Message
	case said.Cause == cause.RBACForbidden:
		c.skip(what, "forbidden")
	case said.Cause == cause.QuotaExceeded:
		// That is the last step, so the webhooks have agreed. The replay knows better what the quota will allow.
	case said.Sign == message.SecurityStandard && !c.unapplied[finding.Ref{Kind: "Namespace", Name: ref.Namespace}] && !c.labelled(ref.Namespace):
		// The level is the cluster's default, which cannot be read.
		c.refused[ref] = refusal.Message
	case replayed(said) || said.Cause == cause.NamespaceTerminating:
		c.skip(what, "it is refused before the webhooks are asked ("+string(said.Cause)+")")
	case refusal.Code != http.StatusForbidden && refusal.Code != http.StatusUnprocessableEntity:
		c.skip(what, phrase.Quote(refusal.Message))
	case ref.Kind != "Pod" && len(c.dryRuns[c.documents[ref]].problems) == 0:
		// This is a plugin that the replay does not have, or a pod that is invalid once it has been mutated.
		c.refused[ref] = refusal.Message
	}
}

func (c *check) labelled(namespace string) bool {
	ns := c.before.Namespaces.Get("", namespace)
	return ns != nil && ns.Labels["pod-security.kubernetes.io/enforce"] != ""
}

// trialPod makes a workload's pod, with its real environment, and without the references to what is only in the input.
func (c *check) trialPod(ref finding.Ref) *corev1.Pod {
	object, ok := c.documents[ref].Object.(kube.Object)
	if !ok || kube.TemplateOf(object) == nil {
		object = c.objects[ref]
	}
	template := kube.TemplateOf(object).DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.APIVersion, pod.Kind, pod.Namespace, pod.Name, pod.GenerateName = "v1", "Pod", ref.Namespace, "", strings.TrimSuffix(ref.Name, "-")+"-"
	spec := &pod.Spec
	if c.before.ServiceAccounts.Presence(ref.Namespace, c.pod(ref).Spec.ServiceAccountName).Absent() {
		spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", ""
	}
	if name := spec.PriorityClassName; name != "" && c.before.PriorityClasses.Presence("", name).Absent() {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = "", nil, nil
	}
	if name := spec.RuntimeClassName; name != nil && c.before.RuntimeClasses.Presence("", *name).Absent() {
		spec.RuntimeClassName, spec.Overhead = nil, nil
	}
	if set, ok := object.(*appsv1.StatefulSet); ok {
		for _, claim := range set.Spec.VolumeClaimTemplates {
			spec.Volumes = append(slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
				Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + set.Name + "-0"}},
			})
		}
	}
	return pod
}
