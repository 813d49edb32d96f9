"""The Prefect server of one command, on the port given as its argument and Prefect's usual database."""

import gc
import sys

if __name__ == "__main__":
    # Starting makes millions of objects and no garbage, and looking for some takes a fifth of the time.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", lifespan="on")
