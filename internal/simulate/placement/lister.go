package placement

import (
	"fmt"
	"slices"
	"sync"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// lister is what the plugins see of nodes and pods. A cluster and its forks
// share one set of plugins, and take turns by pointing the lister at themselves.
type lister struct {
	// SharedLister answers for pod groups, of which there are none.
	fwk.SharedLister
	mutex   sync.Mutex
	cluster *Cluster
	// cycle is that of the pod for which a PreFilter is running.
	cycle *cycle
}

func newLister() *lister { return &lister{SharedLister: cache.NewEmptySnapshot()} }

// lockPlugins makes the plugins see this cluster until unlock is called.
func (c *Cluster) lockPlugins() (unlock func()) {
	c.lister.mutex.Lock()
	c.lister.cluster = c
	return c.lister.mutex.Unlock
}

func (l *lister) NodeInfos() fwk.NodeInfoLister       { return l }
func (l *lister) StorageInfos() fwk.StorageInfoLister { return l }
func (l *lister) List() ([]fwk.NodeInfo, error)       { return l.cluster.nodes, nil }

func (l *lister) Get(name string) (fwk.NodeInfo, error) {
	if i, found := l.cluster.indexOf(name); found {
		return l.cluster.nodes[i], nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}

func (l *lister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return nodesWith(l.cluster.nodes, fwk.NodeInfo.GetPodsWithAffinity), nil
}

func (l *lister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return nodesWith(l.cycle.antiAffinityHosts(), fwk.NodeInfo.GetPodsWithRequiredAntiAffinity), nil
}

func (l *lister) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return nodesWith(l.cycle.antiAffinityHosts(), fwk.NodeInfo.GetPodsWithRequiredNonHostScopedAntiAffinity), nil
}

func (l *lister) IsPVCUsedByPods(key string) bool {
	return slices.ContainsFunc(l.cluster.nodes, func(info fwk.NodeInfo) bool { return info.GetPVCRefCounts()[key] > 0 })
}

func nodesWith(among []fwk.NodeInfo, pods func(fwk.NodeInfo) []fwk.PodInfo) (nodes []fwk.NodeInfo) {
	for _, info := range among {
		if len(pods(info)) > 0 {
			nodes = append(nodes, info)
		}
	}
	return nodes
}
