package placement

import (
	"fmt"
	"sync"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// view is what the plugins see of nodes and pods. A cluster and its forks
// share one set of plugins, and take turns by pointing the view at themselves.
type view struct {
	// SharedLister answers for pod groups, of which there are none.
	fwk.SharedLister
	mutex   sync.Mutex
	cluster *Cluster
	// trial is that of the pod which a PreFilter is being asked about.
	trial *trial
}

func newView() *view { return &view{SharedLister: cache.NewEmptySnapshot()} }

// enter gives the plugins to the cluster until the result is called.
func (c *Cluster) enter() (leave func()) {
	c.view.mutex.Lock()
	c.view.cluster = c
	return c.view.mutex.Unlock
}

func (v *view) NodeInfos() fwk.NodeInfoLister       { return v }
func (v *view) StorageInfos() fwk.StorageInfoLister { return v }
func (v *view) List() ([]fwk.NodeInfo, error)       { return v.cluster.nodes, nil }

func (v *view) Get(name string) (fwk.NodeInfo, error) {
	if i, found := v.cluster.find(name); found {
		return v.cluster.nodes[i], nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}

func having(among []fwk.NodeInfo, pods func(fwk.NodeInfo) []fwk.PodInfo) (nodes []fwk.NodeInfo, _ error) {
	for _, info := range among {
		if len(pods(info)) > 0 {
			nodes = append(nodes, info)
		}
	}
	return nodes, nil
}

func (v *view) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return having(v.cluster.nodes, fwk.NodeInfo.GetPodsWithAffinity)
}

func (v *view) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return having(v.trial.shunners(), fwk.NodeInfo.GetPodsWithRequiredAntiAffinity)
}

func (v *view) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return having(v.trial.shunners(), fwk.NodeInfo.GetPodsWithRequiredNonHostScopedAntiAffinity)
}

func (v *view) IsPVCUsedByPods(key string) bool {
	for _, info := range v.cluster.nodes {
		if info.GetPVCRefCounts()[key] > 0 {
			return true
		}
	}
	return false
}
