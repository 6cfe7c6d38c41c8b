package snapshot

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// labelIndex holds the pods by the value of each label that has been asked about.
type labelIndex struct {
	mutex sync.Mutex
	byKey map[string]map[string][]*corev1.Pod
}

func (s *Snapshot) podsWith(key, value string) []*corev1.Pod {
	x := s.index.labels
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.byKey[key] == nil {
		x.byKey[key] = map[string][]*corev1.Pod{}
		for _, pod := range s.Pods.All() {
			if own, has := pod.Labels[key]; has {
				x.byKey[key][own] = append(x.byKey[key][own], pod)
			}
		}
	}
	return x.byKey[key][value]
}

// CandidatePods returns, in order, all the pods of any namespace that a selector matches, and as few others as an index can tell.
func (s *Snapshot) CandidatePods(selector *metav1.LabelSelector) []*corev1.Pod {
	if selector == nil {
		return nil
	}
	fewest := s.Pods.All()
	consider := func(key, value string) {
		if pods := s.podsWith(key, value); len(pods) < len(fewest) {
			fewest = pods
		}
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		consider(key, selector.MatchLabels[key])
	}
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			consider(e.Key, e.Values[0])
		}
	}
	return fewest
}
