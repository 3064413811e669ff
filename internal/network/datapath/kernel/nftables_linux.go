package kernel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
	"github.com/mdlayher/netlink"

	"atoll.dev/atoll/internal/network/datapath"
)

var table = &nftables.Table{Family: nftables.TableFamilyINet, Name: "atoll"}

// ruleset is the content of the table.
type ruleset struct {
	chains []*nftables.Chain
	sets   []set
	rules  []*nftables.Rule
}

type set struct {
	*nftables.Set
	elements []nftables.SetElement
}

func (t *ruleset) chain(name string, kind nftables.ChainType, hook *nftables.ChainHook, priority nftables.ChainPriority) *nftables.Chain {
	t.chains = append(t.chains, &nftables.Chain{Table: table, Name: name, Type: kind, Hooknum: hook, Priority: &priority, Policy: new(nftables.ChainPolicyAccept)})
	return t.chains[len(t.chains)-1]
}

// rule adds one. It is known again by its comment, so that must change whenever the rule does.
func (t *ruleset) rule(chain *nftables.Chain, comment string, expressions []expr.Any) {
	t.rules = append(t.rules, &nftables.Rule{Table: table, Chain: chain, Exprs: expressions, UserData: userdata.AppendString(nil, userdata.TypeComment, comment)})
}

// outline returns lines that are equal for equal tables, and none for no table.
func (t *ruleset) outline() (lines []string) {
	if t == nil {
		return nil
	}
	for _, c := range t.chains {
		lines = append(lines, fmt.Sprint("chain ", c.Name, c.Policy != nil && *c.Policy == nftables.ChainPolicyAccept))
	}
	for _, s := range t.sets {
		for _, e := range s.elements {
			lines = append(lines, fmt.Sprintf("element %s %x %t", s.Name, e.Key, e.IntervalEnd))
		}
	}
	for _, r := range t.rules {
		lines = append(lines, fmt.Sprintf("rule %s %q", r.Chain.Name, r.UserData))
	}
	slices.Sort(lines)
	return append(lines, "table")
}

// firewall replaces the table if it differs. That is one transaction, so no packet meets a half.
func (r *run) firewall(plan datapath.Plan) {
	connection, err := nftables.New(nftables.WithSockOptions(func(c *netlink.Conn) error {
		const buffer = 16 << 20 // A transaction is one message.
		return errors.Join(c.SetWriteBuffer(buffer), c.SetReadBuffer(buffer))
	}))
	if !r.ok(err, "reach nftables") {
		return
	}
	standing, err := read(connection)
	if !r.ok(err, "read the nftables table") {
		return
	}
	if plan.Firewall == nil {
		if standing != nil {
			r.later("remove the nftables table", func() error { return write(connection, nil) })
		}
	} else if wanted := compose(plan); !slices.Equal(standing.outline(), wanted.outline()) {
		r.did(write(connection, wanted), "write the nftables table")
	}
}

func read(c *nftables.Conn) (*ruleset, error) {
	tables, err := c.ListTablesOfFamily(table.Family)
	if !slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == table.Name }) {
		return nil, err
	}
	chains, noChains := c.ListChainsOfTableFamily(table.Family)
	sets, noSets := c.GetSets(table)
	t, err := &ruleset{chains: slices.DeleteFunc(chains, func(c *nftables.Chain) bool { return c.Table.Name != table.Name })}, errors.Join(noChains, noSets)
	for _, chain := range t.chains {
		rules, failed := c.GetRules(table, chain)
		t.rules, err = append(t.rules, rules...), errors.Join(err, failed)
	}
	for _, s := range sets {
		elements, failed := c.GetSetElements(s)
		t.sets, err = append(t.sets, set{s, elements}), errors.Join(err, failed)
	}
	return t, err
}

func write(c *nftables.Conn, t *ruleset) (err error) {
	c.DelTable(c.AddTable(table))
	if t == nil {
		return c.Flush()
	}
	c.AddTable(table)
	for _, chain := range t.chains {
		c.AddChain(chain)
	}
	for _, s := range t.sets {
		err = errors.Join(err, c.AddSet(s.Set, nil))
		for some := range slices.Chunk(s.elements, 1000) { // An attribute holds 64 KiB.
			err = errors.Join(err, c.SetAddElements(s.Set, some))
		}
	}
	for _, rule := range t.rules {
		c.AddRule(rule)
	}
	if err != nil {
		return err
	}
	return c.Flush()
}
