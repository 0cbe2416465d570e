// Written by keygrant init. It hands opencode's events to keygrant, which masks secrets in them.
import { execFile } from "node:child_process"

const [program, ...words] = ["COMMAND"]

/**
 * @typedef {object} Reply
 * @property {string} [reason]
 * @property {{permissionDecisionReason?: string, updatedToolOutput?: object}} [hookSpecificOutput]
 */

/** @param {object} event @returns {Promise<Reply>} nothing if keygrant has been removed */
function send(event) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, words, { maxBuffer: Infinity }, (error, reply) => {
      if (!error || error.code === "ENOENT") resolve(JSON.parse(reply || "{}"))
      else reject(new Error(`keygrant's hook failed: ${error.message}. Run \`keygrant doctor\`.`))
    })
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })
}

/** @param {object} event @returns {Promise<object | undefined>} the masked result, if there is one */
async function ask(event) {
  const { reason, hookSpecificOutput: specific } = await send(event)
  const refusal = reason ?? specific?.permissionDecisionReason
  if (refusal) throw new Error(refusal)
  return specific?.updatedToolOutput
}

/** @param {{directory: string}} session */
export const KeygrantHooks = async ({ directory }) => ({
  /** @param {{tool: string}} call @param {{args: object}} input */
  "tool.execute.before": async ({ tool }, { args }) => {
    await ask({ hook_event_name: "PreToolUse", cwd: directory, tool_name: tool, tool_input: args })
  },
  /** @param {{tool: string}} call @param {object} result */
  "tool.execute.after": async ({ tool }, result) => {
    if (result) Object.assign(result, await ask({ hook_event_name: "PostToolUse", tool_name: tool, tool_response: result }))
  },
  /** @param {unknown} _ @param {{parts: {text?: string}[]}} message */
  "chat.message": async (_, { parts }) => {
    const texts = parts.filter((part) => part.text)
    const { reason } = await send({ hook_event_name: "UserPromptSubmit", prompt: texts.map((part) => part.text).join("\n") })
    // opencode hides an error that is thrown here, so the reason takes the prompt's place.
    if (reason) for (const part of texts) part.text = reason
  },
})
