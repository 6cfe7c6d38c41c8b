// Package admit replays the API server's built-in admission of a pod with
// Kubernetes' own code, and answers in the API server's own words. It cannot
// replay webhooks or policies, and it skips each test whose objects were not read.
package admit

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"
	psaapi "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// Outcome is what admission does to a pod.
type Outcome struct {
	// Pod has the defaults that admission adds.
	Pod *corev1.Pod
	// Refusals has every refusal, in the order in which the API server tests. It would give only the first.
	Refusals []string
}

// Needs lists what a full replay for the pod reads.
func Needs(pod *corev1.Pod) []snapshot.Need {
	needs := []snapshot.Need{
		snapshot.One(snapshot.Namespaces, "", pod.Namespace),
		snapshot.List(snapshot.LimitRanges, pod.Namespace),
		snapshot.List(snapshot.Quotas, pod.Namespace),
		snapshot.One(snapshot.ServiceAccounts, pod.Namespace, ServiceAccount(pod)),
	}
	if name := pod.Spec.PriorityClassName; name != "" {
		needs = append(needs, snapshot.One(snapshot.PriorityClasses, "", name))
	}
	if name := pod.Spec.RuntimeClassName; name != nil && *name != "" {
		needs = append(needs, snapshot.One(snapshot.RuntimeClasses, "", *name))
	}
	return needs
}

// PodFrom makes the pod that a controller would send.
func PodFrom(w kube.Workload) *corev1.Pod {
	template := w.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = w.Ref.Namespace, w.Ref.Name
	corev1conversion.SetObjectDefaults_Pod(pod)
	return pod
}

// ServiceAccount returns the account that the pod runs as.
func ServiceAccount(pod *corev1.Pod) string {
	if pod.Spec.ServiceAccountName == "" {
		return "default"
	}
	return pod.Spec.ServiceAccountName
}

// Replay admits a copy of the pod.
func Replay(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	outcome := Prepare(s, pod)
	if _, err := Charge(s.Quotas.In(pod.Namespace), outcome.Pod); err != nil {
		outcome.Refusals = append(outcome.Refusals, err.Error())
	}
	return outcome
}

// Prepare is Replay without its last step, the quota.
func Prepare(s *snapshot.Snapshot, pod *corev1.Pod) Outcome {
	r := replay{Snapshot: s, pod: pod.DeepCopy()}
	for _, step := range []func() error{r.namespace, r.limitDefaults, r.serviceAccount, r.priority, r.extendedTolerations, r.runtimeClass, r.requestsWithinLimits, r.limits, r.security} {
		if err := step(); err != nil {
			r.refusals = append(r.refusals, err.Error())
		}
	}
	return Outcome{Pod: r.pod, Refusals: r.refusals}
}

type replay struct {
	*snapshot.Snapshot
	pod      *corev1.Pod
	refusals []string
}

func (r *replay) namespace() error {
	if ns := r.Namespaces.Get("", r.pod.Namespace); ns != nil && ns.Status.Phase == corev1.NamespaceTerminating {
		return fmt.Errorf("unable to create new content in namespace %s because it is being terminated", ns.Name)
	}
	return nil
}

// withLimitRanges runs one of LimitRanger's functions, which take the internal pod type.
func (r *replay) withLimitRanges(apply func(*corev1.LimitRange, *core.Pod) error) error {
	ranges := r.LimitRanges.In(r.pod.Namespace)
	if len(ranges) == 0 {
		return nil
	}
	var internal core.Pod
	if err := corev1conversion.Convert_v1_Pod_To_core_Pod(r.pod, &internal, nil); err != nil {
		return err
	}
	var errs []error
	for _, limits := range ranges {
		errs = append(errs, apply(limits, &internal))
	}
	return errors.Join(append(errs, corev1conversion.Convert_core_Pod_To_v1_Pod(&internal, r.pod, nil))...)
}

func (r *replay) limitDefaults() error { return r.withLimitRanges(limitranger.PodMutateLimitFunc) }

func (r *replay) limits() error { return r.withLimitRanges(limitranger.PodValidateLimitFunc) }

func (r *replay) serviceAccount() error {
	if name := ServiceAccount(r.pod); r.ServiceAccounts.Presence(r.pod.Namespace, name).Absent() {
		return fmt.Errorf("error looking up service account %s/%s: serviceaccount %q not found", r.pod.Namespace, name, name)
	}
	return nil
}

// requestsWithinLimits is the one test of validation that a valid template can
// fail as a pod, because a LimitRange's default limit is added in between.
func (r *replay) requestsWithinLimits() error {
	return cmp.Or(requestOverLimit("containers", r.pod.Spec.Containers), requestOverLimit("initContainers", r.pod.Spec.InitContainers))
}

func requestOverLimit(list string, containers []corev1.Container) error {
	for i, c := range containers {
		for _, name := range kube.ResourceNames(c.Resources.Requests) {
			request := c.Resources.Requests[name]
			if limit, set := c.Resources.Limits[name]; set && request.Cmp(limit) > 0 {
				path := field.NewPath("spec", list).Index(i).Child("resources", "requests")
				reason := fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String())
				return fmt.Errorf("the pod is invalid: %w", field.Invalid(path, request.String(), reason))
			}
		}
	}
	return nil
}

var securityChecks = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

// Enforced returns the Pod Security level that a namespace's labels enforce.
func Enforced(namespace *corev1.Namespace) psaapi.LevelVersion {
	open := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	enforced, _ := psaapi.PolicyToEvaluate(namespace.Labels, psaapi.Policy{Enforce: open, Audit: open, Warn: open})
	return enforced.Enforce
}

// Violations returns what the pod has that the level forbids, or nothing.
func Violations(level psaapi.LevelVersion, pod *corev1.Pod) string {
	checks, err := securityChecks()
	if err != nil {
		return ""
	}
	result := policy.AggregateCheckResults(checks.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	return result.ForbiddenDetail()
}

func (r *replay) security() error {
	if ns := r.Namespaces.Get("", r.pod.Namespace); ns != nil {
		if violations := Violations(Enforced(ns), r.pod); violations != "" {
			return fmt.Errorf("violates PodSecurity %q: %s", Enforced(ns), violations)
		}
	}
	return nil
}
