package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

// The default of the API server's --service-node-port-range.
const firstNodePort, lastNodePort = 30000, 32767

// nodePortHolders returns the Service that gets each node port: the one that has it and keeps it, or else the first in the input to ask.
func (a *applied) nodePortHolders() map[int32]*corev1.Service {
	holders := map[int32]*corev1.Service{}
	for _, service := range a.before.Services.All() {
		for _, port := range service.Spec.Ports {
			if port.NodePort != 0 && keepsNodePort(a.after.Services.Get(service.Namespace, service.Name), port) {
				holders[port.NodePort] = service
			}
		}
	}
	for _, ref := range a.order {
		if service, ok := a.objects[ref].(*corev1.Service); ok {
			for _, port := range service.Spec.Ports {
				if port.NodePort != 0 && holders[port.NodePort] == nil {
					holders[port.NodePort] = service
				}
			}
		}
	}
	return holders
}

// keepsNodePort is true if a Service, once applied, names the node port again or leaves it to the API server.
func keepsNodePort(service *corev1.Service, old corev1.ServicePort) bool {
	if service.Spec.Type != corev1.ServiceTypeNodePort && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return false
	}
	return slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.NodePort == old.NodePort || (port.NodePort == 0 && port.Name == old.Name)
	})
}

func nodePortField(i int) string { return fmt.Sprintf("spec.ports[%d].nodePort", i) }

// takenNodePorts faults the node ports that another Service has. Dry runs miss two new Services that ask for the same.
func (c *check) takenNodePorts(d *manifest.Document) (problems []manifest.Problem) {
	service, ok := c.objects[d.Ref].(*corev1.Service)
	if !ok || c.documents[d.Ref] != d {
		return nil
	}
	for i, port := range service.Spec.Ports {
		if port.NodePort != 0 && (port.NodePort < firstNodePort || port.NodePort > lastNodePort) {
			c.skip(fmt.Sprintf("whether the cluster allows nodePort %d", port.NodePort), fmt.Sprintf("it is outside the default range of %d to %d, and a dry run does not test that", firstNodePort, lastNodePort))
		}
		if holder := c.nodePorts[port.NodePort]; holder != nil && snapshot.RefOf(holder) != d.Ref {
			problems = append(problems, manifest.Problem{
				Line: d.LineOf(nodePortField(i)), Text: fmt.Sprintf("nodePort %d is already allocated to %s", port.NodePort, snapshot.RefOf(holder)),
				Remedy: "choose another nodePort, or leave it out to get a free one",
			})
		}
	}
	return problems
}

// explainsPort is true if the Service that has the node port in that field is known, so that takenNodePorts has the last word.
func (c *check) explainsPort(d *manifest.Document, field string) bool {
	service, ok := c.objects[d.Ref].(*corev1.Service)
	if !ok {
		return false
	}
	for i, wanted := range service.Spec.Ports {
		if nodePortField(i) != field {
			continue
		}
		return slices.ContainsFunc(c.before.Services.All(), func(other *corev1.Service) bool {
			return slices.ContainsFunc(other.Spec.Ports, func(port corev1.ServicePort) bool { return port.NodePort == wanted.NodePort })
		})
	}
	return false
}
