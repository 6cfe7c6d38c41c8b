package autoscaling

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// clusterOfNodes names the Cluster API cluster that the nodes belong to. A management cluster holds the Machines of others too.
func clusterOfNodes(p *rule.Pass) finding.Ref {
	type key struct{}
	return rule.Memo(p, key{}, func() finding.Ref {
		for _, node := range p.Nodes.All() {
			if name := node.Annotations[addon.ClusterName]; name != "" {
				return finding.Ref{Namespace: node.Annotations[addon.ClusterNamespace], Name: name}
			}
		}
		return finding.Ref{}
	})
}

// machinesWithoutNode returns the cluster's worker Machines that have no node yet.
func machinesWithoutNode(p *rule.Pass) []*addon.Machine {
	type key struct{}
	return rule.Memo(p, key{}, func() (machines []*addon.Machine) {
		cluster := clusterOfNodes(p)
		for _, m := range p.Machines.In(cluster.Namespace) {
			if isWorkerOf(p, m, cluster) && awaitsNode(p, m) {
				machines = append(machines, m)
			}
		}
		return machines
	})
}

func isWorkerOf(p *rule.Pass, m *addon.Machine, cluster finding.Ref) bool {
	if _, controlPlane := m.Labels[addon.ControlPlaneLabel]; controlPlane {
		return false
	}
	if cluster.Name == "" {
		// Someone who shows a part of a Machine beside a pod means that it is of the pod's cluster.
		return !p.Observed(m, snapshot.Spec)
	}
	return m.Spec.ClusterName == cluster.Name
}

func awaitsNode(p *rule.Pass, m *addon.Machine) bool {
	if m.Settled() || m.DeletionTimestamp != nil || p.Nodes.Get("", m.Name) != nil {
		return false
	}
	return slices.Contains([]string{"Pending", "Provisioning", "Provisioned", "Failed"}, m.Status.Phase)
}

// explainMachines reports the Machines that are on their way, have failed or hang.
func (u *scaleUp) explainMachines() {
	if !AnyNodeHelps(u.v.Cause) && !u.answered() {
		return
	}
	var stuck []*addon.Machine
	for _, m := range machinesWithoutNode(u.Pass) {
		if m.Failed() || !u.Within(u.Thresholds.NodeComing, m.CreationTimestamp.Time) {
			stuck = append(stuck, m)
		} else if !u.refused() && !u.coming {
			u.v.Cite(m, "%s, created%s", m.Status.Phase, u.Ago(m.CreationTimestamp.Time))
			u.expectNode("Cluster API is adding a node, as Machine %s", m.Name)
		}
	}
	if len(stuck) > 0 {
		u.explainStuckMachine(stuck[0], len(stuck)-1)
	}
}

func (u *scaleUp) explainStuckMachine(m *addon.Machine, others int) {
	state := fmt.Sprintf("is %s, with no node%s", m.Status.Phase, u.For(m.CreationTimestamp.Time))
	if m.Failed() {
		state = "has failed"
	}
	if why := cmp.Or(phrase.Quote(m.Failure()), firstUnfinishedStep(m)); why != "" {
		state += ": " + why
	}
	u.v.Cite(m, "%s", state)
	u.v.AddDetail("Machine %s %s", m.Name, state)
	if others > 0 {
		u.v.AddDetail("%d more %s no node either", others, phrase.Plural(others, "Machine has", "Machines have"))
	}
	advice := "look in the infrastructure provider's log for why Machine %s does not come up"
	if m.Status.Phase == "Provisioned" {
		advice = "read the boot log of Machine %s, and check that a cloud controller gives its node a provider ID"
	}
	u.v.AddFix(finding.Safe, advice, m.Name).WithCommands(pending.Describe(u.Pass, snapshot.Machines, m.Namespace, m.Name))
}

func firstUnfinishedStep(m *addon.Machine) string {
	for _, step := range []string{"BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy"} {
		c := m.Conditions().Get(step)
		why := cmp.Or(phrase.Quote(c.Message), c.Reason)
		if c.Status != "" && c.Status != metav1.ConditionTrue && why != "" {
			return fmt.Sprintf("%s is %s (%s)", step, c.Status, why)
		}
	}
	return ""
}
