package importer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"atoll.dev/atoll/apis/v1alpha1"
	"atoll.dev/atoll/internal/kube"
	"atoll.dev/atoll/internal/kube/converge"
	"atoll.dev/atoll/internal/names"
	"atoll.dev/atoll/internal/network"
	"atoll.dev/atoll/internal/problem"
	"atoll.dev/atoll/internal/serviceimport"
)

// ipRelease gives the API server five seconds to free the IP of a
// deleted Service, which it does only after the delete event.
var ipRelease = wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 9}

func usualKey(service types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: names.DerivedService(service.Name)}
}

func spareKey(service types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: names.SpareDerivedService(service.Name)}
}

// readDerived returns the derived Service if it has the spare name, or else whatever has the usual one.
func (s *services) readDerived(
	ctx context.Context, service types.NamespacedName,
) (types.NamespacedName, *corev1.Service, error) {
	w := writer[corev1.Service](s.Link, service)
	spare, err := w.Read(ctx, spareKey(service))
	if err != nil || spare != nil && w.Owns(spare) {
		return spareKey(service), spare, err
	}
	usual, err := w.Read(ctx, usualKey(service))
	return usualKey(service), usual, err
}

// writeDerived returns the derived Service as it then is, or nil if there is none to use.
// omitted tells what the API server has refused, and the Service does without.
func (s *services) writeDerived(
	ctx context.Context, f *facts, agreement *serviceimport.Agreement,
) (_ *corev1.Service, omitted *problem.Problem, _ error) {
	d := &derivation{
		writer:    writer[corev1.Service](s.Link, f.key),
		agreement: agreement,
		service:   f.key,
		key:       f.derivedKey,
		former:    f.Import.Spec,
		refused:   map[string]*problem.Problem{},
	}
	if f.derived != nil && agreement.Fits(f.derived) {
		updated, err := d.write(ctx)
		return cmp.Or(updated, f.derived), d.omitted(), err
	}

	if f.derived != nil {
		if _, err := d.writer.Converge(ctx, d.key, converge.Remove); err != nil {
			return nil, nil, err
		}
	}
	if unsupported := checkIPFamilies(f.Set, agreement); unsupported != nil {
		return nil, nil, unsupported
	}
	created, err := d.create(ctx)
	return created, d.omitted(), err
}

// derivation writes one derived Service. It gives up what the API server refuses, as far as the Service can do without.
type derivation struct {
	writer       *converge.Writer[corev1.Service, *corev1.Service]
	agreement    *serviceimport.Agreement
	service, key types.NamespacedName
	// former has the IPs that a new Service asks for.
	former mcs.ServiceImportSpec
	// refused has the API server's answer for each field that is left out.
	refused map[string]*problem.Problem
}

func (d *derivation) create(ctx context.Context) (created *corev1.Service, err error) {
	ipRefused := func(err error) bool {
		return len(d.former.IPs) > 0 && strings.HasPrefix(rejection(err).Field, "spec.clusterIP")
	}
	err = retry.OnError(ipRelease, ipRefused, func() (err error) {
		created, err = d.write(ctx)
		return err
	})
	if len(d.former.IPs) > 0 && rejection(err).Field != "" {
		d.former = mcs.ServiceImportSpec{} // Its IP was given to another Service meanwhile, or its family is gone.
		return d.write(ctx)
	}
	return created, err
}

func (d *derivation) write(ctx context.Context) (*corev1.Service, error) {
	for {
		written, err := d.writer.Converge(ctx, d.key, d.decide)
		switch refusal := rejection(err); {
		case refusal.Field == "metadata.name" && d.key != spareKey(d.service):
			d.key = spareKey(d.service)
		case serviceimport.Omissions[refusal.Field] != nil && d.refused[refusal.Field] == nil:
			d.refused[refusal.Field] = refusal
		default:
			return written, err
		}
	}
}

func (d *derivation) decide(current *corev1.Service) *corev1.Service {
	if current != nil && !d.agreement.Fits(current) {
		return current // It changed since we looked, and that event brings us back.
	}
	wanted := d.agreement.DerivedService(current, d.former)
	for field := range d.refused {
		serviceimport.Omissions[field](&wanted.Spec)
	}
	return wanted
}

func (d *derivation) omitted() *problem.Problem {
	var all []*problem.Problem
	for field := range d.refused {
		all = append(all, problem.New(v1alpha1.ReasonFieldRefused,
			"this cluster's API server refuses the exported %s, so the Service works without it until that is upgraded",
			field))
	}
	if d.key == spareKey(d.service) {
		all = append(all, problem.New(v1alpha1.ReasonFieldRefused,
			"this cluster's API server has refused the name %s, so the derived Service is %s: "+
				"after an upgrade, delete that to give it its usual name", usualKey(d.service).Name, d.key.Name))
	}
	return problem.Join(all...)
}

// rejection returns the Problem that err is, or an empty one.
func rejection(err error) *problem.Problem {
	p, _ := problem.Split(err)
	return kube.OrNew(p)
}

// checkIPFamilies says why this cluster can give the Service no ClusterSet IP.
func checkIPFamilies(set *v1alpha1.ClusterSet, agreement *serviceimport.Agreement) *problem.Problem {
	own, wanted := network.IPFamilies(set.Status.ServiceCIDRs), agreement.Service.IPFamilies
	if agreement.Headless() || len(own) == 0 || len(lacking(wanted, own)) < len(wanted) {
		return nil
	}
	return problem.New(mcs.ServiceImportReasonIPFamilyNotSupported,
		"the Service has only %s, and this cluster's Service CIDRs only %s: make one of them dual-stack",
		wanted[0], own[0])
}

func lacking(wanted, has []corev1.IPFamily) []corev1.IPFamily {
	return slices.DeleteFunc(slices.Clone(wanted), func(f corev1.IPFamily) bool { return slices.Contains(has, f) })
}
