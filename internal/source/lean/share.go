package lean

import (
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// amounts holds one of each list of requests or limits. A cluster has few that differ, and each takes 700 bytes.
type amounts struct {
	mutex sync.Mutex
	known map[string]corev1.ResourceList
}

func (a *amounts) share(lists ...*corev1.ResourceList) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, list := range lists {
		if len(*list) == 0 {
			continue
		}
		var key []byte
		for _, name := range kube.ResourceNames(*list) {
			amount := (*list)[name]
			key = append(append(append(append(key, name...), 0), amount.String()...), 0)
		}
		if same, found := a.known[string(key)]; found {
			*list = same
			continue
		}
		if a.known == nil || len(a.known) >= remembered {
			a.known = map[string]corev1.ResourceList{}
		}
		a.known[string(key)] = *list
	}
}

// ShareAmounts makes a pod that was decoded in full share its requests and limits with the pods before it.
func (d *Decoder) ShareAmounts(pod *corev1.Pod) { d.amounts.sharePod(pod) }

func (a *amounts) shareSpec(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			a.share(&containers[i].Resources.Requests, &containers[i].Resources.Limits)
		}
	}
}

func (a *amounts) sharePod(pod *corev1.Pod) {
	a.shareSpec(&pod.Spec)
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			s := &statuses[i]
			if a.share(&s.AllocatedResources); s.Resources != nil {
				a.share(&s.Resources.Requests, &s.Resources.Limits)
			}
		}
	}
}

// ShareTemplate makes a workload's template share its requests and limits with what was decoded before. Other objects stay as they are.
func (d *Decoder) ShareTemplate(object kube.Object) {
	if w, ok := kube.WorkloadOf(object); ok {
		d.amounts.shareSpec(&w.Template.Spec)
	}
}

// Share returns an object that was decoded in full as one that shares what it can with those before it.
func (d *Decoder) Share(object kube.Object) kube.Object {
	if whole, ok := object.(*corev1.Pod); ok && snapshot.IsHealthy(whole) {
		if message, err := whole.Marshal(); err == nil {
			if shared := d.Protobuf(message); shared != nil {
				return shared
			}
		}
	}
	d.ShareTemplate(object)
	return object
}
