// Store two shapes and search with a picture: npm install, then node search.js IMAGE
// It needs nothing of shapeseek but the .proto file.
const fs = require("node:fs");
const path = require("node:path");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const proto = path.join(__dirname, "../../proto/shapeseek/v1/shapeseek.proto");
const api = grpc.loadPackageDefinition(loader.loadSync(proto, { defaults: true })).shapeseek.v1;
const address = process.env.SHAPESEEK_SERVER ?? "127.0.0.1:50051";
const client = new api.ShapeSeekService(address, grpc.credentials.createInsecure());

const headers = new grpc.Metadata();
if (process.env.SHAPESEEK_API_KEY) headers.set("authorization", `Bearer ${process.env.SHAPESEEK_API_KEY}`);
const call = (method, request) =>
  promisify(client[method].bind(client))({ collection: "node-example", ...request }, headers);

async function main() {
  const metadata = { kind: { text: "part" } };
  const items = [
    { id: "wedge", polygon: { xy: [0, 0, 4, 0, 0, 3] }, metadata },
    { id: "square", polygon: { xy: [0, 0, 1, 0, 1, 1, 0, 1] }, metadata },
  ];
  const { writes } = await call("Upsert", { items, wait: true });
  for (const { id, error } of writes) if (error) throw new Error(`${id}: ${error.message}`);

  const query = { image: fs.readFileSync(process.argv[2]) };
  const { hits } = await call("Search", { query, k: 2, filter: `kind = ${JSON.stringify("part")}` });
  for (const hit of hits) console.log(hit.id, hit.match.score.toFixed(2));
}

main().finally(() => client.close());
