package search

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/nearmiss"
)

// forRefusal proposes ways past the first thing for which admission refuses the pod.
func (p *proposer) forRefusal() []candidate {
	switch refusal := message.Admission(p.Refusals[0]); {
	case refusal.Cause == cause.ServiceAccountMissing:
		return p.forMissingServiceAccount(refusal.Name)
	case refusal.Cause == cause.ClassMissing && refusal.Kind == "PriorityClass":
		return p.forMissingPriorityClass(refusal.Name)
	case refusal.Cause == cause.ClassMissing:
		return p.forMissingRuntimeClass(refusal.Name)
	case refusal.Cause == cause.PodSecurityViolation:
		return p.forPodSecurity()
	case refusal.Cause == cause.LimitRangeViolation, refusal.Sign == message.RequestOverLimit:
		return p.fitLimitRanges()
	case refusal.Sign == message.QuotaRequires:
		return p.setRequiredResources(p.quota(refusal.Name))
	case refusal.Sign == message.QuotaUsedUp:
		return slices.Concat(p.raiseQuota(refusal), p.fitQuota(refusal), p.stopOldPodsFirst(false), p.scaleDown(p.Ready))
	}
	return nil
}

// correctName makes the candidate that sets a field of the pod spec to the name that was probably meant.
func (p *proposer) correctName(field, meant string, edit func(*corev1.PodSpec)) candidate {
	return p.editPodSpec(proposal{
		action: finding.CorrectName, cost: costTypo, field: field, value: meant,
		summary: fmt.Sprintf("set %s: %s in %s", field, meant, p.Workload),
	}, edit)
}

func (p *proposer) forMissingServiceAccount(name string) (candidates []candidate) {
	namespace := p.Workload.Namespace
	if meant, found := nearmiss.Find(name, p.world.ServiceAccounts.Names(namespace)); found {
		candidates = append(candidates, p.correctName("serviceAccountName", meant, func(spec *corev1.PodSpec) {
			spec.ServiceAccountName = meant
			if spec.DeprecatedServiceAccount != "" {
				spec.DeprecatedServiceAccount = meant
			}
		}))
	}
	serviceAccount := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	summary := fmt.Sprintf("create ServiceAccount %q, and then give it the roles that the app needs", name)
	return append(candidates, createObject(serviceAccount, summary))
}

func (p *proposer) forMissingPriorityClass(name string) (candidates []candidate) {
	const field = "priorityClassName"
	meant, isTypo := nearmiss.Find(name, p.world.PriorityClasses.Names(""))
	switch {
	case isTypo:
		candidates = append(candidates, p.correctName(field, meant, func(spec *corev1.PodSpec) { spec.PriorityClassName = meant }))
	case strings.HasPrefix(name, "system-"):
		// The API server reserves these names.
	default:
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}}
		summary := fmt.Sprintf("create PriorityClass %q with value 0; choose a higher value if its pods should preempt others", name)
		candidates = append(candidates, createObject(class, summary))
	}
	return append(candidates, p.editPodSpec(proposal{
		action: finding.RemoveClass, cost: costRelaxed, field: field,
		summary: fmt.Sprintf("remove %s from %s", field, p.Workload),
	}, func(spec *corev1.PodSpec) { spec.PriorityClassName = "" }))
}

func (p *proposer) forMissingRuntimeClass(name string) (candidates []candidate) {
	const field = "runtimeClassName"
	meant, _ := nearmiss.Find(name, p.world.RuntimeClasses.Names(""))
	for _, class := range p.world.RuntimeClasses.All() {
		if class.Handler == name {
			meant = class.Name
		}
	}
	if meant != "" {
		candidates = append(candidates, p.correctName(field, meant, func(spec *corev1.PodSpec) { spec.RuntimeClassName = &meant }))
	}
	return append(candidates, p.editPodSpec(proposal{
		action: finding.RemoveClass, cost: costUnsafe, field: field,
		summary: fmt.Sprintf("remove %s from %s; its pods lose any isolation or devices that this runtime provides", field, p.Workload),
	}, func(spec *corev1.PodSpec) { spec.RuntimeClassName = nil }))
}

// correctConfigName points a reference to a missing ConfigMap, Secret or key at one with nearly that name.
func (p *proposer) correctConfigName() []candidate {
	missing := *p.Missing
	meant := missing
	var found bool
	var field, what string
	if keys, known := p.world.ConfigKeys(missing); known && missing.Key != "" {
		meant.Key, found = nearmiss.Find(missing.Key, keys)
		field = missing.Name + "/" + missing.Key
		what = fmt.Sprintf("key %q of %s %q", meant.Key, meant.Kind, meant.Name)
	} else {
		meant.Name, found = nearmiss.Find(missing.Name, p.configNames(missing))
		field = missing.Kind + " " + missing.Name
		what = fmt.Sprintf("%s %q", meant.Kind, meant.Name)
	}
	if !found {
		return nil
	}
	return []candidate{p.editPodSpec(proposal{
		action: finding.CorrectName, cost: costTypo, field: field,
		summary: fmt.Sprintf("refer to %s in %s", what, p.Workload),
	}, func(spec *corev1.PodSpec) { missing.Replace(spec, meant) })}
}

func (p *proposer) configNames(like kube.ConfigReference) []string {
	if like.Kind == "Secret" {
		return p.world.Secrets.Names(like.Namespace)
	}
	return p.world.ConfigMaps.Names(like.Namespace)
}
