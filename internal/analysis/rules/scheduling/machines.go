package scheduling

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

type ownClusterKey struct{}

// ownCluster names the Cluster API cluster that the nodes say they are of. A management cluster holds the Machines of others too.
func ownCluster(p *rule.Pass) finding.Ref {
	return rule.Memo(p, ownClusterKey{}, func() finding.Ref {
		for _, node := range p.Nodes.All() {
			if name := node.Annotations[addon.ClusterName]; name != "" {
				return finding.Ref{Namespace: node.Annotations[addon.ClusterNamespace], Name: name}
			}
		}
		return finding.Ref{}
	})
}

type unfinishedKey struct{}

// unfinishedMachines returns the cluster's workers that have no node yet. Whoever pastes Machines beside a pod means them to be of its cluster.
func unfinishedMachines(p *rule.Pass) []*addon.Machine {
	return rule.Memo(p, unfinishedKey{}, func() []*addon.Machine {
		own := ownCluster(p)
		return slices.DeleteFunc(slices.Clone(p.Machines.In(own.Namespace)), func(m *addon.Machine) bool {
			_, control := m.Labels[addon.ControlPlaneLabel]
			ours := own.Name != "" && m.Spec.ClusterName == own.Name || own.Name == "" && p.Pasted(m)
			waits := slices.Contains([]string{"Pending", "Provisioning", "Provisioned", "Failed"}, m.Status.Phase) && !m.Settled() && p.Nodes.Get("", m.Name) == nil
			return !ours || !waits || control || m.DeletionTimestamp != nil
		})
	})
}

// machines tells of Cluster API Machines that are on their way, have failed or hang.
func (o *outlook) machines() {
	v, machines := o.v, unfinishedMachines(o.Pass)
	coming := func(m *addon.Machine) bool {
		return m.Status.Phase != "Failed" && machineFailure(m) == "" && o.Within(o.Thresholds.NodeComing, m.CreationTimestamp.Time)
	}
	if !anyNodeMends(v.Cause) && o.said.Means == "" {
		return
	}
	if i := slices.IndexFunc(machines, coming); i >= 0 && !o.refused() && !o.coming {
		v.Cite(machines[i], "%s, created%s", machines[i].Status.Phase, o.Ago(machines[i].CreationTimestamp.Time))
		o.expect(fmt.Sprintf("Cluster API is adding a node, as Machine %s", machines[i].Name))
	}
	stuck := slices.DeleteFunc(slices.Clone(machines), coming)
	if len(stuck) == 0 {
		return
	}
	m := stuck[0]
	state := fmt.Sprintf("is %s, with no node%s", m.Status.Phase, o.For(m.CreationTimestamp.Time))
	why := machineFailure(m)
	if why != "" || m.Status.Phase == "Failed" {
		state = "has failed"
	}
	if why = phrase.Or(why, machineHold(m)); why != "" {
		state += ": " + why
	}
	v.Cite(m, "%s", state)
	v.AddDetail("Machine %s %s", m.Name, state)
	if len(stuck) > 1 {
		v.AddDetail("%s no node either", phrase.Plural(len(stuck)-1, "1 more Machine has", fmt.Sprintf("%d more Machines have", len(stuck)-1)))
	}
	advice := "find in the infrastructure provider's log why Machine %s does not come up"
	if m.Status.Phase == "Provisioned" {
		advice = "read the boot log of Machine %s, and check that a cloud controller gives its node a provider ID"
	}
	v.AddFix(finding.Safe, advice, m.Name).WithCommands(o.Kubectl.On("describe", typed(snapshot.Machines, m.Namespace, m.Name)))
}

func machineFailure(m *addon.Machine) string {
	return phrase.Quote(phrase.Or(m.Status.FailureMessage, m.Status.Deprecated.V1beta1.FailureMessage))
}

// machineHold is the first step that the Machine has not got past.
func machineHold(m *addon.Machine) string {
	for _, step := range []string{"BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy"} {
		if c := m.Conditions().Get(step); c.Status != "" && c.Status != metav1.ConditionTrue && c.Message+c.Reason != "" {
			return fmt.Sprintf("%s is %s (%s)", step, c.Status, phrase.Or(phrase.Quote(c.Message), c.Reason))
		}
	}
	return ""
}
