package catalog

import (
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export/withdrawal"
)

// Instance is one endpoint. Its JSON is Consul's.
type Instance struct {
	ID      string
	Name    string `json:"Service"`
	Address string
	Port    int32
	Tags    []string
	Meta    map[string]string
	Weights Weights
	// ModifyIndex is the version that was read. It is zero in a wanted instance.
	ModifyIndex uint64

	Check Check `json:"-"`
}

// Weights are an instance's share of the traffic, by its health.
type Weights struct{ Passing, Warning int }

// Key tells an instance from the others on its node. Consul matches IDs without regard to case.
func (i *Instance) Key() string { return strings.ToLower(i.ID) }

// Cluster returns the ID of the cluster that the endpoint is in.
func (i *Instance) Cluster() string { return i.Meta[MetaCluster] }

// Service returns the Service that the endpoint is of.
func (i *Instance) Service() types.NamespacedName {
	return types.NamespacedName{Namespace: i.Meta[metaNamespace], Name: i.Meta[metaService]}
}

// CheckID names the instance's one health check.
func (i *Instance) CheckID() string { return "atoll:" + i.ID }

// is reports whether the endpoint has one of the conditions ready, serving and terminating.
func (i *Instance) is(condition string) bool {
	return strings.Contains(i.Meta[metaConditions], condition)
}

// sameEntry leaves out the source's version, or one endpoint's change would rewrite all its neighbours.
func (i *Instance) sameEntry(other *Instance) bool {
	for key, value := range i.Meta {
		if theirs, ok := other.Meta[key]; !ok || (theirs != value && key != metaSource) {
			return false
		}
	}
	return len(i.Meta) == len(other.Meta) &&
		i.Name == other.Name && i.Address == other.Address && i.Port == other.Port &&
		i.Weights == other.Weights && slices.Equal(i.Tags, other.Tags)
}

// instances returns those of a shard that is in use, with no check yet.
func (s *Service) instances(set string, shard *Shard) (all []*Instance) {
	ports, port, ok := s.ports(shard)
	if !ok {
		return nil
	}
	meta := map[string]string{
		MetaSet:        set,
		MetaCluster:    shard.Cluster,
		metaOrigin:     "kubernetes",
		metaNamespace:  s.Key.Namespace,
		metaService:    s.Key.Name,
		metaShard:      shard.Export.Name,
		metaSource:     withdrawal.SourceVersion(shard.Export),
		metaPort:       s.profile.port,
		metaNamed:      strconv.FormatBool(s.profile.named),
		metaConditions: "", // It is set below, and counts towards maxMeta.
	}
	maps.Copy(meta, s.profile.meta)
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		if name != "" && len(meta) < maxMeta {
			meta[metaPortPrefix+name] = strconv.Itoa(int(ports[name]))
		}
	}
	for _, group := range shard.Export.Spec.Endpoints.Groups {
		meta = maps.Clone(meta) // A group's instances share theirs.
		meta[metaConditions] = conditions(group.State())
		for _, addresses := range group.Addresses {
			address, _, _ := strings.Cut(addresses, " ") // Kubernetes gives the others no meaning.
			all = append(all, &Instance{
				// With the name in the ID a rename adds before it removes, and notifies the watchers of both names.
				ID: strings.Join([]string{
					s.profile.name, s.Key.Namespace, s.Key.Name, net.JoinHostPort(address, strconv.Itoa(int(port))),
				}, "."),
				Name:    s.profile.name,
				Address: address,
				Port:    port,
				Tags:    s.profile.tags,
				Meta:    meta,
				Weights: Weights{Passing: s.profile.weight, Warning: 1},
			})
		}
	}
	return all
}

// ports returns a shard's ports by their agreed names, and the one to register.
// A shard that lacks that one gives no instance.
func (s *Service) ports(shard *Shard) (byName map[string]int32, chosen int32, ok bool) {
	byName = map[string]int32{}
	for _, port := range shard.Export.Spec.Endpoints.Ports {
		if name, agreed := s.Proposal.Contributor(shard.Cluster).Ports[ptr.Deref(port.Name, "")]; agreed {
			byName[name] = ptr.Deref(port.Port, 0)
		}
	}
	digits, isLiteral := strings.CutPrefix(s.profile.port, literalPort)
	if number, err := strconv.ParseUint(digits, 10, 16); isLiteral && err == nil {
		return byName, int32(number), true
	}
	chosen, ok = byName[s.profile.port]
	unsettled := !s.complete || len(byName) < len(shard.Export.Spec.Endpoints.Ports)
	if !ok && unsettled && len(shard.Existing) > 0 {
		// A port is being renamed, and the shard and the Service have yet to agree on it.
		return byName, shard.Existing[0].Port, true
	}
	return byName, chosen, ok
}

// conditions returns the value of metaConditions, such as "ready,serving".
func conditions(state v1alpha1.EndpointState) string {
	all := map[string]bool{ready: state.Ready, serving: state.Serving, terminating: state.Terminating}
	maps.DeleteFunc(all, func(_ string, isTrue bool) bool { return !isTrue })
	return strings.Join(slices.Sorted(maps.Keys(all)), ",")
}
