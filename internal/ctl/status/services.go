package status

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/export"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/membership/clusterset"
	"atoll.dev/atoll/internal/serviceimport"
	"atoll.dev/atoll/internal/serviceimport/routing"
)

// Service is one multi-cluster Service, as a member imports it or as the leader has merged it.
type Service struct {
	Namespace string                `json:"namespace"`
	Name      string                `json:"name"`
	Type      mcs.ServiceImportType `json:"type"`
	// IPs are the member's ClusterSet IPs.
	IPs       []string            `json:"ips,omitempty"`
	Ports     []mcs.ServicePort   `json:"ports,omitempty"`
	Clusters  []Endpoints         `json:"clusters"`
	Conflicts []v1alpha1.Conflict `json:"conflicts,omitempty"`
	// Prefer is the preference that holds. PreferFrom is the cluster whose export decides it, or PreferFromImport.
	Prefer     string `json:"prefer,omitempty"`
	PreferFrom string `json:"preferFrom,omitempty"`
	// Weights are those that hold.
	Weights string      `json:"weights,omitempty"`
	Created metav1.Time `json:"creationTimestamp"`
}

// PreferFromImport is the PreferFrom of a preference that is set on the member's own ServiceImport.
const PreferFromImport = "ServiceImport"

// Endpoints counts one cluster's endpoints of a Service.
type Endpoints struct {
	ClusterID string `json:"clusterID"`
	Ready     int    `json:"ready"`
	Total     int    `json:"total"`
	// Traffic is what a member sends there. The leader does not know.
	Traffic string `json:"traffic,omitempty"`
	// Reason is why routing sends less than all there, or sends it only as a LastResort.
	Reason     routing.Reason `json:"reason,omitempty"`
	LastResort bool           `json:"lastResort,omitempty"`
	// LeftOut counts, by reason, those of Total that are left out or doubted.
	LeftOut routing.Tally `json:"leftOut,omitempty"`
	// Proxied is set if a member reaches some of them through its proxies.
	Proxied bool `json:"proxied,omitempty"`
	// Share is the percentage of a member's new connections to the ClusterSet IP that go there.
	Share *int `json:"share,omitempty"`
}

// The values of Endpoints.Traffic.
const (
	TrafficAll      = "All"
	TrafficDNSOnly  = "DNSOnly"
	TrafficNoPort   = "NoPort"
	TrafficWithheld = "Withheld"
)

// tally gathers Services, and then their endpoints.
type tally map[types.NamespacedName]*Service

// Services returns those of one Namespace, or of all for "", in order. A
// cluster that is no member, but a leader, shows what it has merged.
func Services(ctx context.Context, reader client.Reader, namespace string) ([]*Service, error) {
	t := tally{}
	member, err := clusterset.AnyMember(ctx, reader)
	if member == nil && err == nil {
		err = t.ofLeader(ctx, reader, namespace)
	} else { // Those who may not list ClusterSets are a member's users.
		err = t.ofMember(ctx, reader, member, namespace)
	}
	return t.sorted(), err
}

func (t tally) sorted() []*Service {
	services := slices.AppendSeq([]*Service{}, maps.Values(t)) // The JSON has [] for none, never null.
	slices.SortFunc(services, func(a, b *Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return services
}

// Imported returns one Service of a member, or nil if it is not imported.
func Imported(
	ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet, key types.NamespacedName,
) (*Service, error) {
	t := tally{}
	err := t.ofMember(ctx, reader, set, key.Namespace)
	return t[key], err
}

func (t tally) ofMember(ctx context.Context, reader client.Reader, set *v1alpha1.ClusterSet, namespace string) error {
	var imported mcs.ServiceImportList
	var copies discoveryv1.EndpointSliceList
	ours := &client.ListOptions{
		Namespace:     namespace,
		LabelSelector: converge.OwnedBy(v1alpha1.ManagedByMember).AsSelector(),
	}
	err := errors.Join(reader.List(ctx, &imported, ours), reader.List(ctx, &copies, ours))
	for _, item := range imported.Items {
		agreed := kube.OrNew(serviceimport.RecordedAgreement(item.Annotations))
		service := t.add(Service{
			Namespace: item.Namespace,
			Name:      item.Name,
			Type:      item.Spec.Type,
			IPs:       item.Spec.IPs,
			Ports:     item.Spec.Ports,
			Conflicts: agreed.Conflicts,
			Prefer:    agreed.Service.Prefer,
			Created:   item.CreationTimestamp,
		}, agreed.Clusters)
		service.notePreference(&item, set)
		weights, _ := serviceimport.Overridden(routing.AnnotatedWeights, set,
			item.Annotations, v1alpha1.AnnotationWeights, agreed.Service.Weights)
		service.Weights = weights.String()
	}
	byService := map[types.NamespacedName][]*discoveryv1.EndpointSlice{}
	for _, slice := range copies.Items {
		t.countSlice(set, &slice)
		key := types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[v1alpha1.LabelService]}
		byService[key] = append(byService[key], &slice)
	}
	for _, item := range imported.Items {
		key := client.ObjectKeyFromObject(&item)
		t[key].noteShares(serviceimport.Shares(&item.Spec, byService[key]))
	}
	return err
}

func (s *Service) noteShares(byCluster map[string]int) {
	for i := range s.Clusters {
		if len(byCluster) > 0 {
			s.Clusters[i].Share = new(byCluster[s.Clusters[i].ClusterID])
		}
	}
}

// countSlice counts the endpoints that an imported slice leads to.
func (t tally) countSlice(set *v1alpha1.ClusterSet, slice *discoveryv1.EndpointSlice) {
	meta := serviceimport.MetaOf(slice)
	counts := serviceimport.Behind(meta, slice.Endpoints)
	row := t.count(types.NamespacedName{Namespace: slice.Namespace, Name: meta.Service}, meta.ClusterID, counts)
	if row == nil {
		return
	}
	row.Proxied = row.Proxied || meta.Proxied != nil
	row.LeftOut.Add(leftOutOf(set, slice)...)
	for _, lacking := range meta.Lacking {
		row.Total += lacking.Endpoints
	}
	if counts.Total > 0 { // Kubernetes gives an empty slice no ports, so that tells nothing.
		row.noteTraffic(meta, len(slice.Ports) > 0 || meta.Weight > 0)
	}
}

func countsOf(endpoints []discoveryv1.Endpoint) export.Counts {
	return export.Counts{Ready: export.CountReady(endpoints), Total: len(endpoints)}
}

// notePreference puts the ServiceImport's own preference in place of the exported one, and drops what is ignored.
func (s *Service) notePreference(imported *mcs.ServiceImport, set *v1alpha1.ClusterSet) {
	override, _ := routing.Annotated(imported.Annotations, v1alpha1.AnnotationPrefer, set)
	exported, invalid := routing.Annotated(imported.Annotations, v1alpha1.AnnotationExportedPrefer, set)
	if override != nil {
		s.Prefer, s.PreferFrom = override.String(), PreferFromImport
	} else if invalid != nil {
		s.Prefer = exported.String()
	}
}

// noteTraffic takes what one slice gets, unless another of the cluster's gets more.
func (e *Endpoints) noteTraffic(meta serviceimport.SliceMeta, hasPorts bool) {
	switch {
	case e.Traffic == TrafficAll:
		return
	case meta.Routed && !meta.Headless && !hasPorts:
		e.Traffic = TrafficNoPort
	case meta.Routed:
		e.Traffic = TrafficAll
	case meta.Named:
		e.Traffic = TrafficDNSOnly
	case e.Traffic == "":
		e.Traffic = TrafficWithheld
	default:
		return
	}
	e.Reason, e.LastResort = meta.Reason, meta.LastResort()
}

func (t tally) ofLeader(ctx context.Context, reader client.Reader, namespace string) error {
	var merged v1alpha1.ResourceImportList
	var shards v1alpha1.ResourceExportList
	var members v1alpha1.MemberClusterList
	err := errors.Join(
		reader.List(ctx, &members),
		reader.List(ctx, &merged, ofKind(v1alpha1.KindService)),
		reader.List(ctx, &shards, ofKind(v1alpha1.KindEndpoints)),
	)
	for _, item := range merged.Items {
		spec := item.Spec
		if spec.Service != nil && (namespace == metav1.NamespaceAll || namespace == spec.Namespace) {
			t.add(Service{
				Namespace: spec.Namespace,
				Name:      spec.Name,
				Type:      spec.Service.Type,
				Ports:     spec.Service.Ports,
				Conflicts: spec.Conflicts,
				Prefer:    spec.Service.Prefer,
				Weights:   spec.Service.Weights,
				Created:   item.CreationTimestamp,
			}, spec.Clusters)
		}
	}
	unreachable := map[string]bool{}
	for _, m := range members.Items {
		unreachable[m.Name] = m.Status.State == v1alpha1.MemberUnreachable
	}
	for _, shard := range shards.Items {
		if shard.Refusal() == nil {
			t.countShard(&shard.Spec, unreachable[shard.Spec.ClusterID])
		}
	}
	return err
}

// countShard also counts what the leader knows of doubts: a silent member, and the endpoints that are not open yet.
func (t tally) countShard(shard *v1alpha1.ResourceExportSpec, unreachable bool) {
	for _, group := range kube.OrNew(shard.Endpoints).Groups {
		row := t.count(shard.Key(), shard.ClusterID, countsOf(export.DecodeGroup(&group)))
		doubted := routing.LeftOut{ClusterID: shard.ClusterID, Endpoints: len(group.Addresses)}
		if unreachable {
			doubted.Reason = routing.Unreachable
		} else if group.Unopened != nil {
			doubted.Reason, doubted.Examples = routing.WhyUnopened(group.Unopened), []string{group.Unopened.Node}
		}
		if row != nil && doubted.Reason != "" {
			row.LeftOut.Add(doubted)
		}
	}
	counted := (&serviceimport.Proxied{Groups: kube.OrNew(shard.Endpoints).Counted}).Counts()
	if row := t.count(shard.Key(), shard.ClusterID, counted); row != nil && unreachable && counted.Total > 0 {
		row.LeftOut.Add(routing.LeftOut{
			ClusterID: shard.ClusterID, Reason: routing.Unreachable, Endpoints: counted.Total,
		})
	}
}

func (t tally) add(s Service, clusters []v1alpha1.Contributor) *Service {
	s.Clusters = []Endpoints{}
	for _, c := range clusters {
		s.Clusters = append(s.Clusters, Endpoints{ClusterID: c.ClusterID})
	}
	disputed := func(c v1alpha1.Conflict) bool { return c.Reason == v1alpha1.ReasonPreferenceConflict }
	if len(clusters) > 0 && (s.Prefer != "" || slices.ContainsFunc(s.Conflicts, disputed)) {
		s.PreferFrom = clusters[0].ClusterID
	}
	t[types.NamespacedName{Namespace: s.Namespace, Name: s.Name}] = &s
	return &s
}

// count adds endpoints to a cluster's row, and returns that. It is nil if the cluster does not contribute.
func (t tally) count(key types.NamespacedName, clusterID string, counts export.Counts) *Endpoints {
	clusters := kube.OrNew(t[key]).Clusters
	i := slices.IndexFunc(clusters, func(e Endpoints) bool { return e.ClusterID == clusterID })
	if i < 0 {
		return nil
	}
	clusters[i].Ready += counts.Ready
	clusters[i].Total += counts.Total
	return &clusters[i]
}

func ofKind(kind v1alpha1.ResourceKind) client.ListOption {
	return client.MatchingFields{"spec.kind": string(kind)}
}
