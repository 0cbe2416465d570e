// Sends $API_KEY with the client that the first argument names, on Node, Bun or Deno.
import process from 'node:process';

const key = process.env.API_KEY ?? '';

/** @type {Record<string, () => Promise<unknown>>} */
const clients = {
  fetch: () => fetch('https://api.openai.com/v1/models', { headers: { authorization: `Bearer ${key}` } }),
  async stripe() {
    const { default: Stripe } = await import('stripe');
    return new Stripe(key).balance.retrieve();
  },
  async bolt() {
    const { default: bolt } = await import('@slack/bolt');
    return new bolt.App({ token: key, signingSecret: 'made-up', deferInitialization: true }).init();
  },
  async neon() {
    const { neon } = await import('@neondatabase/serverless');
    return neon(process.env.DATABASE_URL ?? '')`select 1`;
  },
};

await clients[process.argv[2]]();
process.exit(0);
