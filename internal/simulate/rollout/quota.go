package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
)

// ledger is the quotas of one namespace, with what is used by everything but the pods that are followed.
type ledger struct {
	quotas []*corev1.ResourceQuota
	// usage is what one pod of a model takes of each quota.
	usage map[*model][]corev1.ResourceList
	// charged are the quotas in the state that was last asked about.
	state   *state
	charged []*corev1.ResourceQuota
}

func (r *run) ledgerOf(namespace string) *ledger {
	if r.ledgers[namespace] == nil {
		r.ledgers[namespace] = &ledger{quotas: admit.Quotas(r.Before, r.After, namespace), usage: map[*model][]corev1.ResourceList{}}
	}
	return r.ledgers[namespace]
}

func (l *ledger) usageOf(m *model) []corev1.ResourceList {
	if l.usage[m] == nil {
		for _, q := range l.quotas {
			l.usage[m] = append(l.usage[m], admit.Usage(q, m.spec))
		}
	}
	return l.usage[m]
}

// openLedgers takes the pods that are followed out of what is used.
func (r *run) openLedgers(s *state) { r.book(s.pods, quota.SubtractWithNonNegativeResult) }

// book adds the pods to what is used, or subtracts them.
func (r *run) book(pods []pod, change func(used, usage corev1.ResourceList) corev1.ResourceList) {
	for _, p := range pods {
		l := r.ledgerOf(p.spec.Namespace)
		l.quotas, l.state = slices.Clone(l.quotas), nil
		for i, usage := range l.usageOf(p.model) {
			booked := *l.quotas[i]
			booked.Status.Used = change(booked.Status.Used, usage)
			l.quotas[i] = &booked
		}
	}
}

// quotas returns the quotas of a namespace as they stand in a state.
func (r *run) quotas(s *state, namespace string) []*corev1.ResourceQuota {
	l := r.ledgerOf(namespace)
	if l.state == s {
		return l.charged
	}
	quotas := slices.Clone(l.quotas)
	for i, q := range quotas {
		charged := *q
		for _, p := range s.pods {
			// A rival's pod is still counted in what the ledger began with.
			if p.spec.Namespace == namespace && p.member.control != nil {
				charged.Status.Used = quota.Add(charged.Status.Used, l.usageOf(p.model)[i])
			}
		}
		quotas[i] = &charged
	}
	l.state, l.charged = s, quotas
	return quotas
}

// refusals returns why admission would not let one more pod of the model in.
func (r *run) refusals(s *state, m *model) []string {
	if quotas := r.quotas(s, m.spec.Namespace); len(quotas) > 0 {
		if _, err := admit.Charge(quotas, m.spec); err != nil {
			return append(slices.Clip(m.refusals), err.Error())
		}
	}
	return m.refusals
}

// admitMaker counts the new ReplicaSet or Job of a revision against the quotas.
func (r *run) admitMaker(rev *revision, maker kube.Object) {
	ref := rev.member.ref
	maker.SetNamespace(ref.Namespace)
	maker.SetName(ref.Name)
	l := r.ledgerOf(ref.Namespace)
	var err error
	if l.quotas, err = admit.Charge(l.quotas, maker); err != nil {
		rev.refusal = err.Error()
	}
}
