// Prints the name of the database that a URL leads to.
const { Client } = require("pg");

const client = new Client({ connectionString: process.argv[2] });
client.connect().then(async () => {
	console.log("pg", (await client.query("select current_database() name")).rows[0].name);
	await client.end();
});
