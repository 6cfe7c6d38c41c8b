package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
)

// quotaAccount holds the ResourceQuotas of one namespace.
type quotaAccount struct {
	// base has what is used by everything but the pods of a state.
	base []*corev1.ResourceQuota
	// usage is what one pod of a model takes of each quota.
	usage map[*podModel][]corev1.ResourceList
	// cached are the quotas in cachedState, which was the last to be asked about.
	cached      []*corev1.ResourceQuota
	cachedState *state
}

func (sim *simulation) quotaAccount(namespace string) *quotaAccount {
	if sim.quotas[namespace] == nil {
		sim.quotas[namespace] = &quotaAccount{
			base:  admit.Quotas(sim.Before, sim.After, namespace),
			usage: map[*podModel][]corev1.ResourceList{},
		}
	}
	return sim.quotas[namespace]
}

func (a *quotaAccount) usageOf(model *podModel) []corev1.ResourceList {
	if a.usage[model] == nil {
		for _, q := range a.base {
			a.usage[model] = append(a.usage[model], admit.Usage(q, model.spec))
		}
	}
	return a.usage[model]
}

// adjustUsed adds the pods to the base of their quotas, or subtracts them. It changes no quota that has been handed out.
func (sim *simulation) adjustUsed(pods []pod, adjust func(used, usage corev1.ResourceList) corev1.ResourceList) {
	for _, p := range pods {
		account := sim.quotaAccount(p.spec.Namespace)
		account.base = slices.Clone(account.base)
		account.cachedState = nil
		for i, usage := range account.usageOf(p.podModel) {
			adjusted := *account.base[i]
			adjusted.Status.Used = adjust(adjusted.Status.Used, usage)
			account.base[i] = &adjusted
		}
	}
}

// quotasIn returns the quotas of a namespace as they stand in a state.
func (sim *simulation) quotasIn(s *state, namespace string) []*corev1.ResourceQuota {
	account := sim.quotaAccount(namespace)
	if account.cachedState == s {
		return account.cached
	}
	quotas := slices.Clone(account.base)
	for i, q := range quotas {
		charged := *q
		for _, p := range s.pods {
			// A pod that only competes for a node was never taken out of the base.
			if p.spec.Namespace == namespace && p.workload.controller != nil {
				charged.Status.Used = quota.Add(charged.Status.Used, account.usageOf(p.podModel)[i])
			}
		}
		quotas[i] = &charged
	}
	account.cachedState = s
	account.cached = quotas
	return quotas
}

// refusals returns why admission would not let one more pod of the model in.
func (sim *simulation) refusals(s *state, model *podModel) []string {
	quotas := sim.quotasIn(s, model.spec.Namespace)
	if len(quotas) == 0 {
		return model.refusals
	}
	if _, err := admit.Charge(quotas, model.spec); err != nil {
		return append(slices.Clip(model.refusals), err.Error())
	}
	return model.refusals
}

// chargeOwner counts the new ReplicaSet or Job of a revision against the quotas.
func (sim *simulation) chargeOwner(rev *revision, owner kube.Object) {
	ref := rev.workload.ref
	owner.SetNamespace(ref.Namespace)
	owner.SetName(ref.Name)
	account := sim.quotaAccount(ref.Namespace)
	quotas, err := admit.Charge(account.base, owner)
	account.base = quotas
	if err != nil {
		rev.refusal = err.Error()
	}
}
