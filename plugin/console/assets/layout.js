// Lays a graph without cycles out in layers. It knows nothing of the page.
"use strict";

// layered gives each of count nodes a layer, and each edge a path with a
// waypoint in every layer that it crosses, so that no edge runs through a node.
function layered(count, edges) {
  const nodes = Array.from({ length: count }, () => ({ before: [], after: [] }));
  const into = (i) => edges.filter((edge) => edge.to === i);
  const layerOf = (i) => (nodes[i].layer ??= Math.max(0, ...into(i).map((edge) => layerOf(edge.from) + 1)));
  nodes.forEach((_, i) => layerOf(i));

  // A short branch starts beside the operator that it feeds.
  for (const i of [...nodes.keys()].sort((a, b) => nodes[b].layer - nodes[a].layer)) {
    const fed = edges.filter((edge) => edge.from === i).map((edge) => nodes[edge.to].layer);
    if (fed.length > 0 && fed.length >= into(i).length) nodes[i].layer = Math.min(...fed) - 1;
  }

  const paths = edges.map(({ from, to }) => {
    const path = [nodes[from]];
    for (let layer = nodes[from].layer + 1; layer <= nodes[to].layer; layer++) {
      const next = layer === nodes[to].layer ? nodes[to] : { layer, before: [], after: [], waypoint: true };
      path.at(-1).after.push(next);
      next.before.push(path.at(-1));
      path.push(next);
    }
    return path;
  });

  // Depth first, so that connected nodes start out together.
  const layers = [], seen = new Set();
  const visit = (node) => {
    if (seen.has(node)) return;
    seen.add(node);
    node.order = (layers[node.layer] ??= []).push(node);
    [...node.after, ...node.before].forEach(visit);
  };
  nodes.forEach(visit);
  return { nodes, paths, layers: untangled(layers.filter(Boolean)) };
}

const meanOf = (nodes, property) => sum(nodes.map((node) => node[property])) / nodes.length;

// untangled sorts each layer by its neighbours' places, back and forth, and keeps the order with the fewest crossings.
function untangled(layers) {
  const crossings = () => sum(layers.map((layer) => {
    const links = layer.flatMap((node) => node.after.map((next) => [node.order, next.order]));
    return sum(links.map(([a, b]) => links.filter(([c, d]) => a < c && b > d).length));
  }));
  let best, fewest = Infinity;
  for (let sweep = 0; sweep < 12; sweep++) {
    const crossed = crossings();
    if (crossed < fewest) [best, fewest] = [layers.map((layer) => [...layer]), crossed];
    const side = sweep % 2 ? "after" : "before";
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      const linked = layer.filter((node) => node[side].length).sort((a, b) => meanOf(a[side], "order") - meanOf(b[side], "order"));
      layer.forEach((node, i) => {
        if (node[side].length) layer[i] = linked.shift();
        layer[i].order = i;
      });
    }
  }
  return best;
}

// spread sets each node's centre across its layer, near its neighbours', and returns the breadth of the whole.
function spread(layers, nodeBreadth, gap) {
  const breadth = (node) => (node.waypoint ? 0 : nodeBreadth);
  const all = layers.flat();
  for (const node of all) node.across = 0;
  for (let sweep = 0; sweep <= 20; sweep++) {
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      // Nodes that would overlap form a block, which sits at the mean of their wishes.
      const blocks = [];
      let offset = 0;
      for (const node of layer) {
        const neighbours = sweep % 2 ? node.after : node.before;
        node.offset = offset + breadth(node) / 2;
        node.wish = (neighbours.length ? meanOf(neighbours, "across") : node.across) - node.offset;
        offset += breadth(node) + gap;
        let block = [node];
        while (blocks.length && meanOf(blocks.at(-1), "wish") > meanOf(block, "wish")) block = [...blocks.pop(), ...block];
        blocks.push(block);
      }
      for (const block of blocks) for (const node of block) node.across = meanOf(block, "wish") + node.offset;
    }
  }
  const least = Math.min(...all.map((node) => node.across - breadth(node) / 2));
  for (const node of all) node.across = Math.round(node.across - least);
  return Math.max(...all.map((node) => node.across + breadth(node) / 2));
}
