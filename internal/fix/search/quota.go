package search

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// quota returns the ResourceQuota that a refusal names.
func (p *proposer) quota(name string) *corev1.ResourceQuota {
	quotas := p.Quotas()
	return quotas[slices.IndexFunc(quotas, func(q *corev1.ResourceQuota) bool { return q.Name == name })]
}

// raiseQuota raises the quota to what the pods that are lacking need.
func (p *proposer) raiseQuota(refusal message.Refusal) []candidate {
	quota := p.quota(refusal.Name)
	original := p.After.Quotas.Get(quota.Namespace, quota.Name)
	needed := p.neededQuota(refusal)

	raised := corev1.ResourceList{}
	var values, figures []string
	for _, name := range kube.ResourceNames(quota.Spec.Hard) {
		hard, exceeded := needed[name]
		if !exceeded {
			// This candidate replaces any earlier one, so it has to keep what that raised.
			hard = quota.Spec.Hard[name]
		}
		if !exceeded && hard.Equal(original.Spec.Hard[name]) {
			continue
		}
		raised[name] = hard
		values = append(values, string(name)+"="+hard.String())
		counted := countedResource(name)
		from, to := kube.Units(counted, original.Spec.Hard[name]), kube.Units(counted, hard)
		figures = append(figures, string(name)+" "+fromTo(counted, kube.Units(counted, refusal.Requested[name]), from, to))
	}
	return []candidate{editObject(snapshot.RefOf(quota), proposal{
		action: finding.RaiseQuota, cost: costRelaxed - 5, field: "hard", value: strings.Join(values, ","),
		summary: fmt.Sprintf("raise quota %q: %s", quota.Name, phrase.List(figures, 4)),
	}, func(q *corev1.ResourceQuota) { maps.Copy(q.Spec.Hard, raised) })}
}

// neededQuota returns how high each exceeded limit has to be.
func (p *proposer) neededQuota(refusal message.Refusal) corev1.ResourceList {
	// The old pods give their share back as the new ones come.
	lacking := int64(max(1, p.Desired-p.Made-p.Lingering))
	if refusal.Object == "replicasets" || refusal.Object == "jobs" {
		lacking = 1
	}
	needed := corev1.ResourceList{}
	for name, amount := range refusal.Requested {
		amount.Mul(lacking)
		amount.Add(refusal.Used[name])
		needed[name] = amount
	}
	return needed
}

// countedResource returns the resource that a quota's limit is about: cpu for requests.cpu and for limits.cpu.
func countedResource(limit corev1.ResourceName) corev1.ResourceName {
	name := strings.TrimPrefix(string(limit), corev1.DefaultResourceRequestsPrefix)
	return corev1.ResourceName(strings.TrimPrefix(name, "limits."))
}

// fitQuota lowers a request so that all the replicas fit the quota as it is.
func (p *proposer) fitQuota(refusal message.Refusal) (candidates []candidate) {
	if refusal.Object != "pods" {
		return nil
	}
	for _, limit := range kube.ResourceNames(refusal.Requested) {
		name := corev1.ResourceName(strings.TrimPrefix(string(limit), corev1.DefaultResourceRequestsPrefix))
		if stepOf(name) == 0 {
			continue
		}
		// The workload can use what is free, and what its own pods take now.
		available := kube.Units(name, refusal.Limited[limit]) - kube.Units(name, refusal.Used[limit])
		available += int64(p.Made) * requestOf(p.Pod, name)
		for _, pod := range p.Old {
			available += requestOf(pod, name)
		}
		candidates = append(candidates, p.lowerRequest(name, available/int64(max(1, p.Desired)))...)
	}
	return candidates
}

// placeholders are the figures to propose where a quota requires one and the author has given none.
var placeholders = []struct {
	name           corev1.ResourceName
	request, limit resource.Quantity
}{
	{corev1.ResourceCPU, resource.MustParse("100m"), resource.MustParse("500m")},
	{corev1.ResourceMemory, resource.MustParse("128Mi"), resource.MustParse("512Mi")},
}

// setRequiredResources gives every container the requests and limits that a quota makes compulsory.
func (p *proposer) setRequiredResources(quota *corev1.ResourceQuota) []candidate {
	counts := func(name corev1.ResourceName) bool {
		_, counted := quota.Spec.Hard[name]
		return counted
	}
	var values []resourceValue
	for _, c := range containers(&p.Pod.Spec) {
		for _, placeholder := range placeholders {
			name := placeholder.name
			request, hasRequest := c.Resources.Requests[name]
			_, hasLimit := c.Resources.Limits[name]
			needsLimit := !hasLimit && counts("limits."+name)
			// A limit alone would become the request too.
			needsRequest := counts(name) || counts("requests."+name) || needsLimit
			limit := placeholder.limit
			if hasRequest {
				limit = request
			} else if needsRequest {
				values = append(values, resourceValue{container: c.Name, name: name, amount: placeholder.request})
			}
			if needsLimit {
				values = append(values, resourceValue{container: c.Name, name: name, isLimit: true, amount: limit})
			}
		}
	}
	summary := fmt.Sprintf("give %s the requests and limits that the quota requires, and adjust the figures to the app", p.Workload)
	return p.setResources("required by "+quota.Name, summary, values)
}
