package search

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func quantity(name corev1.ResourceName, units int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(units, resource.DecimalSI)
	}
	return *resource.NewQuantity(units, resource.BinarySI)
}

// grain is the step in which people write a resource, and so the least that is ever proposed. It is zero for one that cannot be divided.
func grain(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return 10
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return 16 << 20
	}
	return 0
}

func put(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount
}

func requestOf(pod *corev1.Pod, name corev1.ResourceName) int64 {
	return kube.Units(name, kube.Requests(pod)[name])
}

// lower makes the move that brings a pod's whole request down to at most that much.
func (b *block) lower(name corev1.ResourceName, most int64) moves {
	now, step := requestOf(b.Pod, name), grain(name)
	asked := requestOf(cmp.Or(b.asked[b.Workload], b.Pod), name)
	if step == 0 || most >= now || most < step || b.Outdated {
		return nil
	}
	// A request that lacks its small unit is a thousand times too large.
	price, meant := loose-5+cost(50*(asked-most)/max(1, asked)), asked/1000
	if name != corev1.ResourceCPU {
		meant = asked >> 10
	}
	caveat := "if the app can run with less"
	if meant >= 5*step && meant <= most {
		price, most, step, caveat = slip, meant, 1, "which is a guess that the unit is a typo: check what the app really needs"
	} else if most*100 < asked {
		return nil
	}
	shares := b.shares(name, now-most, most, step)
	pod := b.Pod.DeepCopy()
	set := func(spec *corev1.PodSpec) {
		if own := spec.Resources; own != nil && kube.Units(name, own.Requests[name]) > 0 {
			own.Requests[name] = quantity(name, most/step*step)
			return
		}
		for _, c := range containers(spec) {
			if share, has := shares[c.Name]; has {
				put(&c.Resources.Requests, name, quantity(name, share))
			}
		}
	}
	if set(&pod.Spec); requestOf(pod, name) > most || requestOf(pod, name) == 0 {
		return nil
	}
	return moves{b.spec(finding.SetResources, price, "request "+string(name), set, "lower the %s request of %s from %s to %s, %s",
		name, b.Workload, kube.Quantity(name, max(asked, now)), kube.Quantity(name, requestOf(pod, name)), caveat)}
}

func (b *block) lowered(name corev1.ResourceName) bool {
	return slices.ContainsFunc(b.attempt.moves, func(m move) bool { return m.key == b.Workload.String()+" request "+string(name) })
}

// shares divides a cut among the workload's own containers: all from the largest if that keeps a fair part, else in proportion.
func (b *block) shares(name corev1.ResourceName, cut, most, step int64) map[string]int64 {
	shares, largest := map[string]int64{}, ""
	var running, beside int64
	for _, c := range kube.Containers(b.Pod) {
		request := kube.Units(name, c.Resources.Requests[name])
		switch own := slices.ContainsFunc(containers(b.template()), func(own *corev1.Container) bool { return own.Name == c.Name }); {
		case request == 0:
		case c.Init && own:
			shares[c.Name] = min(request, most/step*step)
		case c.Init:
		case own:
			if shares[c.Name], running = request, running+request; largest == "" || request > shares[largest] {
				largest = c.Name
			}
		default:
			beside += request
		}
	}
	if cut = min(cut, running+beside+kube.Units(name, b.Pod.Spec.Overhead[name])-most); cut <= 0 || largest == "" {
		return shares
	}
	if rest := shares[largest] - cut; rest >= shares[largest]/3 || shares[largest] == running {
		shares[largest] = max(0, rest/step*step)
		return shares
	}
	for _, c := range kube.Containers(b.Pod) {
		if request, own := shares[c.Name]; own && !c.Init {
			shares[c.Name] = max(step, int64(float64(request)*float64(running-cut)/float64(running))/step*step)
		}
	}
	return shares
}

// smaller proposes the largest requests with which the pods fit nodes like this one: once the old pods are gone, beside them, and on this node alone.
func (b *block) smaller(result *placement.Result, like placement.Node, name corev1.ResourceName) (options moves) {
	free := func(n placement.Node, gone []*corev1.Pod) int64 {
		room := kube.Units(name, n.Status.Allocatable[name]) - n.Used(name)
		for _, pod := range gone {
			if pod.Spec.NodeName == n.Name {
				room += requestOf(pod, name)
			}
		}
		return max(0, room)
	}
	usable := result.Where(func(n placement.Node) bool {
		return !slices.ContainsFunc(n.Blockers, func(blocker placement.Blocker) bool {
			own := blocker.Holder != nil && (slices.Contains(b.Old, blocker.Holder) || slices.Contains(b.New, blocker.Holder))
			return blocker.Shortage == nil && blocker.Spread == nil && !own && !slices.ContainsFunc(like.Blockers, func(other placement.Blocker) bool { return other.Key == blocker.Key })
		})
	})
	amounts := []int64{free(like, b.Old)}
	for _, gone := range [][]*corev1.Pod{slices.Concat(b.Old, b.New), b.New} {
		rooms := make([]int64, len(usable))
		for i, n := range usable {
			rooms[i] = free(n, gone)
		}
		amounts = append(amounts, int64(sort.Search(int(requestOf(b.Pod, name)), func(less int) bool {
			places := int64(0)
			for _, room := range rooms {
				places += room / int64(less+1)
			}
			return places < int64(b.Desired)
		})))
	}
	if b.Workload.Kind == "DaemonSet" {
		amounts = amounts[:1]
	} else if amounts[1] < amounts[0] {
		amounts = amounts[1:]
	}
	for _, amount := range amounts {
		options = append(options, b.lower(name, amount)...)
	}
	return options
}

func (b *block) quota(name string) *corev1.ResourceQuota {
	quotas := b.Quotas()
	return quotas[slices.IndexFunc(quotas, func(q *corev1.ResourceQuota) bool { return q.Name == name })]
}

func (b *block) raiseQuota(refusal message.Refusal) moves {
	quota, raised := b.quota(refusal.Name), corev1.ResourceList{}
	// The old pods give their share back as the new ones come.
	lacking := int64(max(1, b.Desired-b.Made-b.Lingering))
	if refusal.Object == "replicasets" || refusal.Object == "jobs" {
		lacking = 1
	}
	for name, each := range refusal.Requested {
		each.Mul(lacking)
		each.Add(refusal.Used[name])
		raised[name] = each
	}
	var figures []string
	for _, name := range kube.ResourceNames(quota.Spec.Hard) {
		written := b.After.Quotas.Get(quota.Namespace, quota.Name).Spec.Hard[name]
		if _, now := raised[name]; !now && !quota.Spec.Hard[name].Equal(written) {
			raised[name] = quota.Spec.Hard[name]
		}
		if amount, changed := raised[name]; changed {
			figures = append(figures, fmt.Sprintf("%s from %s to %s", name, written.String(), amount.String()))
		}
	}
	return moves{edit(snapshot.RefOf(quota), finding.RaiseQuota, loose-5, "hard", func(q *corev1.ResourceQuota) {
		for name, amount := range raised {
			q.Spec.Hard[name] = amount
		}
	}, "raise quota %q: %s", quota.Name, phrase.List(figures, 4))}
}

// withinQuota lowers a request so that all the replicas fit the quota as it is.
func (b *block) withinQuota(refusal message.Refusal) (options moves) {
	for _, limited := range kube.ResourceNames(refusal.Requested) {
		name := corev1.ResourceName(strings.TrimPrefix(string(limited), "requests."))
		if grain(name) == 0 || refusal.Object != "pods" {
			continue
		}
		room := kube.Units(name, refusal.Limited[limited]) - kube.Units(name, refusal.Used[limited]) + int64(b.Made)*requestOf(b.Pod, name)
		for _, pod := range b.Old {
			room += requestOf(pod, name)
		}
		options = append(options, b.lower(name, room/int64(max(1, b.Desired)))...)
	}
	return options
}
