package predict

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// The default of the API server's --service-node-port-range.
const firstNodePort, lastNodePort = 30000, 32767

// nodePortHolders returns the Service that gets each nodePort: the one that has it and keeps it, or else the first in the input to ask.
func (plan *Plan) nodePortHolders() map[int32]finding.Ref {
	holders := map[int32]finding.Ref{}
	for _, service := range plan.before.Services.All() {
		applied := plan.after.Services.Get(service.Namespace, service.Name)
		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 && keepsNodePort(applied, port) {
				holders[port.NodePort] = snapshot.RefOf(service)
			}
		}
	}
	for _, ref := range plan.refs {
		for _, port := range servicePorts(plan.byRef[ref]) {
			if _, taken := holders[port.NodePort]; port.NodePort != 0 && !taken {
				holders[port.NodePort] = ref
			}
		}
	}
	return holders
}

// servicePorts is empty for a manifest of any other kind.
func servicePorts(m *Manifest) []corev1.ServicePort {
	if service, ok := m.Object.(*corev1.Service); ok {
		return service.Spec.Ports
	}
	return nil
}

// keepsNodePort reports whether a Service, once applied, names the nodePort again or leaves it to the API server.
func keepsNodePort(applied *corev1.Service, old corev1.ServicePort) bool {
	if applied.Spec.Type != corev1.ServiceTypeNodePort && applied.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return false
	}
	return slices.ContainsFunc(applied.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.NodePort == old.NodePort || (port.NodePort == 0 && port.Name == old.Name)
	})
}

func nodePortField(i int) string { return fmt.Sprintf("spec.ports[%d].nodePort", i) }

// nodePortProblems finds the nodePorts that another Service has. Dry runs miss two new Services that ask for the same one.
func (c *prediction) nodePortProblems(m *Manifest, holders map[int32]finding.Ref) (problems []Problem) {
	if !c.isEffective(m) {
		return nil
	}
	for i, port := range servicePorts(m) {
		if port.NodePort == 0 {
			continue
		}
		if port.NodePort < firstNodePort || port.NodePort > lastNodePort {
			c.Skip(fmt.Sprintf("whether the cluster allows nodePort %d", port.NodePort),
				fmt.Sprintf("it is outside the default range of %d to %d, and a dry run does not test that", firstNodePort, lastNodePort))
		}
		if holder := holders[port.NodePort]; holder != m.Ref {
			problems = append(problems, Problem{
				Line:   m.LineOf(nodePortField(i)),
				Text:   fmt.Sprintf("nodePort %d is already allocated to %s", port.NodePort, holder),
				Remedy: "choose another nodePort, or leave it out to get a free one",
			})
		}
	}
	return problems
}

// KnowsNodePortHolder reports whether the cluster's Service with the nodePort in that field is known.
// If so, the prediction knows better than a dry run whether the input frees the port.
func (plan *Plan) KnowsNodePortHolder(m *Manifest, field string) bool {
	for i, wanted := range servicePorts(m) {
		if nodePortField(i) != field {
			continue
		}
		isWanted := func(port corev1.ServicePort) bool { return port.NodePort == wanted.NodePort }
		return slices.ContainsFunc(plan.before.Services.All(), func(s *corev1.Service) bool { return slices.ContainsFunc(s.Spec.Ports, isWanted) })
	}
	return false
}
